route:
  receiver: chat
  group_by: [alertname, check]
  group_wait: 30s
  routes:
    # Only evidence of an outage, or a healthkit that is gone, wakes someone.
    - matchers: ['alertname =~ "Healthkit.*"', 'severity = "critical"']
      receiver: pager

inhibit_rules:
  # A stale textfile suppresses its checks' could-not-run and degraded alerts.
  - source_matchers: ['alertname = "HealthkitResultStale"']
    target_matchers: ['alertname =~ "HealthkitCheck(CouldNotRun|Degraded)"']
    equal: [job, instance, check]

receivers:
  - name: chat
    webhook_configs:
      - url: https://hooks.example.net/chat
  - name: pager
    webhook_configs:
      - url: https://hooks.example.net/pager
