# Loads deploy/grafana/dashboards, once that folder is at the path below.
apiVersion: 1
providers:
  - name: holter
    folder: Holter
    type: file
    options:
      path: /etc/grafana/holter-dashboards
