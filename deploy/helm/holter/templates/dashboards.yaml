{{- if .Values.dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "holter.name" . }}-dashboards
  labels:
    {{- include "holter.labels" . | fromYaml | merge (deepCopy .Values.dashboards.labels) | toYaml | nindent 4 }}
data:
  {{- (.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
