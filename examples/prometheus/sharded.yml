# Spreads the targets over two healthkits that have the same configuration.
global:
  scrape_interval: 30s
  scrape_timeout: 10s

scrape_configs:
  - job_name: healthkit-probe
    metrics_path: /probe
    params:
      check: [website]
    file_sd_configs:
      - files: [targets.yml]
    relabel_configs:
      - source_labels: [__address__]
        target_label: __param_target
      - source_labels: [__param_target]
        target_label: instance
      # For a third healthkit, raise the modulus and add a rule for shard 2.
      - source_labels: [__param_target]
        action: hashmod
        modulus: 2
        target_label: __tmp_shard
      - source_labels: [__tmp_shard]
        regex: "0"
        target_label: __address__
        replacement: "prober-0.example.net:29470"
      - source_labels: [__tmp_shard]
        regex: "1"
        target_label: __address__
        replacement: "prober-1.example.net:29470"
