# Scrapes one Meltemi. The file meltemi.key holds a read key that has no asset limit.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: meltemi
    scrape_interval: 30s
    authorization:
      credentials_file: meltemi.key
    static_configs:
      - targets: ["127.0.0.1:8000"]
