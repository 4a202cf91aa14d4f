{{- /* A driver's orlop.conf. The pod has its state at the same path, whatever stateDir is. */}}
{{- define "orlop.conf" -}}
{{- $root := clean .Values.kubeletRoot }}
{{- $csi := dict "endpoint" (printf "%s/plugins/%s/csi.sock" $root .driver)
      "registration_dir" (printf "%s/plugins_registry" $root) }}
{{- $plugins := dict "csi" $csi "kubernetes" (dict "enabled" true) }}
{{- $settings := dict "state_dir" (printf "/var/lib/%s" .name) "plugins" $plugins }}
{{- $off := list "embedded" "jobs" "mounts" }}

{{- $kubelet := dict }}
{{- if ne $root "/var/lib/kubelet" }}
{{- $_ := set $kubelet "root_dir" $root }}
{{- end }}
{{- if ne .Values.statistics.logDir "/var/log/pods" }}
{{- $_ := set $kubelet "log_dir" .Values.statistics.logDir }}
{{- end }}
{{- if $kubelet }}
{{- $_ := set $plugins "kubelet" $kubelet }}
{{- end }}

{{- if .shared }}
{{- $_ := set $settings "driver_name" .driver }}
{{- $_ := set $csi "capacity_namespace" "" }}
{{- $_ := set $plugins "nfs" (pick .own "server" "path" (ternary "" "options" (empty .own.options))) }}
{{- $off = concat $off (list "loop" "dir" "block") }}
{{- end }}
{{- range $off }}
{{- $_ := set $plugins . (dict "enabled" false) }}
{{- end }}
{{- range $name, $pool := .pools }}
{{- if kindIs "map" $pool }}
{{- $_ := set $plugins $name (deepCopy $pool) }}
{{- end }}
{{- end }}

{{- $more := deepCopy (.config | default dict) }}
{{- /* A null would take the chart's own settings with it. */}}
{{- range $name, $group := $more.plugins }}
{{- if kindIs "map" $group }}
{{- $_ := set $plugins $name (mergeOverwrite (get $plugins $name | default dict) $group) }}
{{- end }}
{{- end }}
{{- include "orlop.libconfig" (merge $settings (omit $more "plugins")) | trim }}
{{ end }}

{{- define "orlop.configMap" -}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "orlop.labels" . | nindent 4 }}
data: {{- toYaml (dict "orlop.conf" (include "orlop.conf" .)) | nindent 2 }}
{{- end }}

{{- /* The plugin of each of a driver's pools, and of any other instance in its config, as JSON. */}}
{{- define "orlop.pools" -}}
{{- $pools := ternary (dict "nfs" "nfs") (dict "loop" "loop" "dir" "dir" "block" "block") .shared }}
{{- range list .pools (.config | default dict).plugins }}
{{- range $name, $settings := . }}
{{- if kindIs "map" $settings }}
{{- $_ := set $pools $name ($settings.plugin | default (get $pools $name) | default $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $pools }}
{{- end }}
