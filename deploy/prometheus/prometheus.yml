# prometheus --config.file=deploy/prometheus/prometheus.yml
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: wsxd
    # One entry for each daemon. On another machine, start it with --http 0.0.0.0:9405.
    static_configs:
      - targets: ["127.0.0.1:9405"]
    # `wsxd soak --dir deploy/prometheus/soak` lists its daemons in this file.
    file_sd_configs:
      - files: [soak/targets.json]
        refresh_interval: 5s
