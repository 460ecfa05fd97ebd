# Each alert has a section of its name in docs/operations.md. Every API process reports the same
# pipeline, hence `max by (pipeline)`.
groups:
  - name: streamminer
    rules:
      - alert: StreamminerStatusUnavailable
        expr: |
          max by (pipeline) (up{job="streamminer-api"}) == 0
          or absent(up{job="streamminer-api"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No API process gives the pipeline's metrics.

      - alert: StreamminerMinerSilent
        expr: max by (pipeline) (streamminer_miner_silence_seconds) > 90
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No miner is publishing, so the rules are going stale.

      - alert: StreamminerNeverPublished
        expr: max by (pipeline) (streamminer_publishing unless streamminer_generation) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The pipeline has yet to publish its first rules.

      - alert: StreamminerIngestSilent
        expr: max by (pipeline) (streamminer_stale{reason="no ingest"}) == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A partition of the feed has no ingest worker.

      - alert: StreamminerLagGrowing
        expr: |
          max by (pipeline) (streamminer_lag) > 10000
          and max by (pipeline) (deriv(streamminer_lag[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The pipeline is falling behind its feed.

      - alert: StreamminerHeldBack
        expr: max by (pipeline) (avg_over_time(streamminer_held_back[10m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Ingest spends most of its time waiting for the miner.

      - alert: StreamminerGap
        expr: max by (pipeline) (increase(streamminer_gaps_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: Part of the feed is gone unread, and the window lacks it.

      - alert: StreamminerRejecting
        expr: |
          max by (pipeline) (
            sum without (outcome, reason) (rate(streamminer_messages_total{outcome="rejected"}[10m]))
            / rate(streamminer_messages_read_total[10m])
          ) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of messages are rejected.

      - alert: StreamminerThresholdRaised
        expr: max by (pipeline) (streamminer_min_count_raised) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The budget holds min_count above what the settings ask.

      # Longer than a night, since a closed shop stops the clock.
      - alert: StreamminerRulesOld
        expr: max by (pipeline) (streamminer_rules_age_seconds) > 24 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The newest basket in the window is over a day old.

      - alert: StreamminerRoleHung
        expr: streamminer_role_hung == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.role }} on {{ $labels.instance }} has hung."

      - alert: StreamminerRoleNotReady
        expr: streamminer_role_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.role }} on {{ $labels.instance }} does not reach Kafka or Redis."
