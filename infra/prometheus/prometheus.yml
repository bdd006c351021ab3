global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: grounding
    static_configs:
      - targets: ["job:9464"]  # the driver, as compose.yaml names it
