# Generated from deploy/alerting.toml and deploy/generator by `make deploy`. Edit those, not this.
route:
  receiver: holter
  group_by:
  - alertname
  - holter_cluster
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h
  routes:
  - matchers:
    - severity="warning"
    receiver: holter
    repeat_interval: 24h
receivers:
- name: holter
  webhook_configs:
  - url: http://pager:8080/
