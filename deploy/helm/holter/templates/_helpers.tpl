{{/* Short enough that every suffix fits in a 63-character name. */}}
{{- define "holter.name" -}}
{{- ternary .Release.Name (printf "%s-holter" .Release.Name) (contains "holter" .Release.Name) | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- define "holter.selector" -}}
app.kubernetes.io/name: holter
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "holter.labels" -}}
{{ include "holter.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "holter.pod" -}}
automountServiceAccountToken: false
# A Service whose name starts with "holter" would add HOLTER_* variables, and Holter reads those as options.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "holter.container" -}}
image: {{ printf "%s:%v" .Values.image.repository .Values.image.tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: secrets, mountPath: /etc/holter, readOnly: true}
{{- end }}

{{- define "holter.kafkaArgs" -}}
{{- with .Values.kafka -}}
- {{ printf "--brokers=%s" .brokers | quote }}
- {{ printf "--topic-prefix=%s" .topicPrefix | quote }}
{{- if .tls.enabled }}
- --kafka-tls
{{- end }}
{{- if .tls.caSecret }}
- --kafka-ca=/etc/holter/kafka-ca.crt
{{- end }}
{{- if .tls.clientSecret }}
- --kafka-cert=/etc/holter/kafka.crt
- --kafka-key=/etc/holter/kafka.key
{{- end }}
{{- if or .sasl.mechanism .sasl.username .sasl.passwordSecret }}
- --kafka-sasl={{ required "SASL needs kafka.sasl.mechanism" .sasl.mechanism }}
- {{ required "SASL needs kafka.sasl.username" .sasl.username | printf "--kafka-username=%s" | quote }}
- --kafka-password-file=/etc/holter/kafka-password
{{- end }}
{{- end }}
{{- end }}

{{/* Entries of the `secrets` volume's sources. Secrets are files, so none shows in a pod's description. */}}
{{- define "holter.kafkaSecrets" -}}
{{- with .Values.kafka.tls.caSecret }}
- secret: {name: {{ quote . }}, items: [{key: ca.crt, path: kafka-ca.crt}]}
{{- end }}
{{- with .Values.kafka.tls.clientSecret }}
- secret: {name: {{ quote . }}, items: [{key: tls.crt, path: kafka.crt}, {key: tls.key, path: kafka.key}]}
{{- end }}
{{- with .Values.kafka.sasl }}
{{- if .mechanism }}
- secret:
    name: {{ required "SASL needs kafka.sasl.passwordSecret" .passwordSecret | quote }}
    items: [{key: password, path: kafka-password}]
{{- end }}
{{- end }}
{{- end }}
