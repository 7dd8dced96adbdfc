# Moves alerting from Grafana to Prometheus and Alertmanager.
#   docker compose -f deploy/compose.yaml -f deploy/compose.alertmanager.yaml up --build
services:
  prometheus:
    volumes: ["./prometheus/rules.yml:/etc/prometheus/rules/holter.yml:ro"]

  grafana:
    environment:
      GF_UNIFIED_ALERTING_EXECUTE_ALERTS: "false"
