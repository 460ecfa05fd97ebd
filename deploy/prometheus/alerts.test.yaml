# promtool test rules deploy/prometheus/alerts.test.yaml
# In each case the pipeline "ill" must fire, and those that only resemble it must not.
rule_files: [alerts.yaml]

tests:
  - name: status
    interval: 1m
    input_series:
      - {series: 'up{job="streamminer-api", pipeline="ill"}', values: 0x5 stale}
      - {series: 'up{job="streamminer-api", pipeline="one-left", instance="a"}', values: 0x5 stale}
      - {series: 'up{job="streamminer-api", pipeline="one-left", instance="b"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: StreamminerStatusUnavailable, eval_time: 2m}
      - alertname: StreamminerStatusUnavailable
        eval_time: 4m
        exp_alerts:
          - exp_labels: &critical {pipeline: ill, severity: critical}
            exp_annotations: &unavailable {summary: No API process gives the pipeline's metrics.}
      - alertname: StreamminerStatusUnavailable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: streamminer-api, severity: critical}
            exp_annotations: *unavailable

  - name: publishing
    interval: 1m
    input_series:
      - {series: 'streamminer_miner_silence_seconds{pipeline="ill"}', values: 0+60x10}
      - {series: 'streamminer_miner_silence_seconds{pipeline="rerun"}', values: 0+60x3 30x6}
      - {series: 'streamminer_publishing{pipeline="ill"}', values: 0x40}
      - {series: 'streamminer_publishing{pipeline="silent"}', values: 0x40}
      - {series: 'streamminer_generation{pipeline="silent"}', values: 7x40}
    alert_rule_test:
      - alertname: StreamminerMinerSilent
        eval_time: 5m
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: "No miner is publishing, so the rules are going stale."}
      - alertname: StreamminerNeverPublished
        eval_time: 35m
        exp_alerts:
          - exp_labels: &warning {pipeline: ill, severity: warning}
            exp_annotations: {summary: The pipeline has yet to publish its first rules.}

  - name: ingest
    interval: 1m
    input_series:
      - {series: 'streamminer_stale{pipeline="ill", reason="no ingest"}', values: 0 1x9}
      - {series: 'streamminer_stale{pipeline="restart", reason="no ingest"}', values: 0x3 1x2 0x3}
      - {series: 'streamminer_stale{pipeline="night", reason="feed quiet"}', values: 1x10}
    alert_rule_test:
      - alertname: StreamminerIngestSilent
        eval_time: 6m
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: A partition of the feed has no ingest worker.}

  - name: load
    interval: 1m
    input_series:
      - {series: 'streamminer_lag{pipeline="ill"}', values: 0+5000x30}
      - {series: 'streamminer_lag{pipeline="backfill"}', values: 900000-5000x30}
      - {series: 'streamminer_lag{pipeline="small"}', values: 0+5x30}
      - {series: 'streamminer_held_back{pipeline="ill"}', values: 1x8 0 1x20}
      - {series: 'streamminer_held_back{pipeline="burst"}', values: 0x8 1x2 0x20}
    alert_rule_test:
      - alertname: StreamminerLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: The pipeline is falling behind its feed.}
      - alertname: StreamminerHeldBack
        eval_time: 20m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: Ingest spends most of its time waiting for the miner.}

  - name: data
    interval: 1m
    input_series:
      - {series: 'streamminer_gaps_total{pipeline="ill"}', values: 0x10 1x80}
      - {series: 'streamminer_gaps_total{pipeline="long-ago"}', values: 3x90}
      - {series: 'streamminer_messages_read_total{pipeline="ill"}', values: 0+1000x30}
      - {series: 'streamminer_messages_total{pipeline="ill", outcome="rejected", reason="a"}', values: 0+8x30}
      - {series: 'streamminer_messages_total{pipeline="ill", outcome="rejected", reason="b"}', values: 0+8x30}
      - {series: 'streamminer_messages_read_total{pipeline="few"}', values: 0+1000x30}
      - {series: 'streamminer_messages_total{pipeline="few", outcome="rejected", reason="a"}', values: 0+8x30}
      - {series: 'streamminer_messages_total{pipeline="few", outcome="basket"}', values: 0+992x30}
    alert_rule_test:
      - alertname: StreamminerGap
        eval_time: 12m
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: "Part of the feed is gone unread, and the window lacks it."}
      - {alertname: StreamminerGap, eval_time: 80m}
      - alertname: StreamminerRejecting
        eval_time: 25m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: Over 1% of messages are rejected.}

  - name: rules
    interval: 1m
    input_series:
      - {series: 'streamminer_min_count_raised{pipeline="ill"}', values: 1x40}
      - {series: 'streamminer_min_count_raised{pipeline="filling"}', values: 1x10 0x30}
      - {series: 'streamminer_rules_age_seconds{pipeline="ill"}', values: 90000+60x40}
      - {series: 'streamminer_rules_age_seconds{pipeline="night"}', values: 40000+60x40}
    alert_rule_test:
      - alertname: StreamminerThresholdRaised
        eval_time: 35m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: The budget holds min_count above what the settings ask.}
      - alertname: StreamminerRulesOld
        eval_time: 35m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: The newest basket in the window is over a day old.}

  - name: roles
    interval: 1m
    input_series:
      - {series: 'streamminer_role_hung{instance="a", role="miner"}', values: 0 1x9}
      - {series: 'streamminer_role_hung{instance="b", role="miner"}', values: 0x10}
      - {series: 'streamminer_role_ready{instance="a", role="ingest"}', values: 0x10}
      - {series: 'streamminer_role_ready{instance="b", role="ingest"}', values: 0 0 1x8}
    alert_rule_test:
      - alertname: StreamminerRoleHung
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, role: miner, severity: critical}
            exp_annotations: {summary: miner on a has hung.}
      - alertname: StreamminerRoleNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, role: ingest, severity: warning}
            exp_annotations: {summary: ingest on a does not reach Kafka or Redis.}
