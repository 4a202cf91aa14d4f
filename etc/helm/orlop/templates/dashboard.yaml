{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "orlop.labels" (dict "name" "orlop" "labels" .Values.dashboard.labels
          "Release" .Release "Chart" .Chart) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data: {{- (.Files.Glob "files/grafana/*.json").AsConfig | nindent 2 }}
{{- end }}
