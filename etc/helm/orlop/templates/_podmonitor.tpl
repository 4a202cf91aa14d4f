{{- define "orlop.podMonitor" -}}
{{- if .Values.podMonitor.enabled -}}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "orlop.labels" (set (omit .) "labels" .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .name }}
  podMetricsEndpoints:
    - port: metrics
      {{- with .Values.podMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      # A series' namespace is its claim's, which the pod's must not replace.
      honorLabels: true
      # So that alerts and the dashboard name the node.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
{{- end }}
{{- end }}
