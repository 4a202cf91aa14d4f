{{- /* The labels of an object that belongs to the driver .name, with .labels if there are any. */}}
{{- define "orlop.labels" -}}
{{- toYaml (merge (dict
      "app.kubernetes.io/name" .name
      "app.kubernetes.io/instance" .Release.Name
      "app.kubernetes.io/version" .Chart.AppVersion
      "app.kubernetes.io/managed-by" .Release.Service) (.labels | default dict)) }}
{{- end }}

{{- /* A value as text. Helm reads numbers as floats, and would print a large one as 1e+09. */}}
{{- define "orlop.text" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else }}{{ toString . }}{{ end }}
{{- end }}

{{- /* A value as a libconfig string. */}}
{{- define "orlop.string" -}}
{{- $text := include "orlop.text" . | replace "\\" "\\\\" | replace "\"" "\\\""
      | replace "\n" "\\n" | replace "\r" "\\r" | replace "\t" "\\t" }}
{{- if regexMatch "[\\p{Cc}\\p{Zl}\\p{Zp}]" $text }}
{{- fail (printf "the setting %q has a control character: remove it" .) }}
{{- end }}
{{- printf "\"%s\"" $text }}
{{- end }}

{{- /* A dictionary as libconfig settings. Numbers go in quotes, which sizes need and counts allow. */}}
{{- define "orlop.libconfig" -}}
{{- range $key, $value := . }}
{{- if kindIs "map" $value }}
{{ $key }} = {
{{- include "orlop.libconfig" $value | replace "\n" "\n  " }}
};
{{- else if kindIs "slice" $value }}
{{ $key }} = [{{ range $i, $item := $value }}{{ if $i }}, {{ end }}{{ include "orlop.string" $item }}{{ end }}];
{{- else if kindIs "bool" $value }}
{{ $key }} = {{ $value }};
{{- else if not (kindIs "invalid" $value) }}
{{ $key }} = {{ include "orlop.string" $value }};
{{- end }}
{{- end }}
{{- end }}
