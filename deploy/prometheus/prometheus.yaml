# Scrapes the services of ../compose.yaml, from its network. Elsewhere, change how targets are
# found, and keep the API's job name and the pipeline label: the alerts and the dashboard use them.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # Any API process speaks for the whole pipeline.
  - job_name: streamminer-api
    authorization: {credentials_file: /run/secrets/api_token}
    static_configs:
      - targets: ["api:8080"]
    relabel_configs: &pipeline
      - {target_label: pipeline, replacement: pos}

  # Each process speaks for itself.
  - job_name: streamminer-processes
    dns_sd_configs:
      - {names: [ingest, miner, api], type: A, port: 8081}
    relabel_configs: *pipeline
