{{- if .Values.prometheusRule.enabled }}
{{- $without := .Values.prometheusRule.without | default list }}
{{- $groups := list }}
{{- $known := list }}
{{- range $file, $_ := .Files.Glob "files/prometheus/*.yaml" }}
{{- range ($.Files.Get $file | fromYaml).groups }}
{{- $rules := list }}
{{- range .rules }}
{{- $known = append $known .alert }}
{{- if not (has .alert $without) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- $groups = append $groups (set . "rules" $rules) }}
{{- end }}
{{- end }}
{{- range $without }}
{{- if not (has . $known) }}
{{- fail (printf "prometheusRule.without: there is no alert %q: the alerts are %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "orlop.labels" (dict "name" "orlop" "labels" .Values.prometheusRule.labels
          "Release" .Release "Chart" .Chart) | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
