{{- if eq .Values.alerts.evaluator "prometheus" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "holter.name" . }}
  labels:
    {{- include "holter.labels" . | fromYaml | merge (deepCopy .Values.alerts.prometheus.labels) | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/prometheus/rules.yml" | nindent 2 }}
{{- else if eq .Values.alerts.evaluator "grafana" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "holter.name" . }}-alerts
  labels:
    {{- include "holter.labels" . | fromYaml | merge (deepCopy .Values.alerts.grafana.labels) | toYaml | nindent 4 }}
data:
  {{- (.Files.Glob (ternary "files/alerting/*" "files/alerting/holter-rules.yml" .Values.alerts.grafana.routing)).AsConfig | nindent 2 }}
{{- end }}
