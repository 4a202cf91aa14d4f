{{- /*
The objects of each driver. The templates that they come from take one dictionary: .Values, .Release
and .Chart as usual, and what tells the two drivers apart.

The objects' names do not follow the release's. A node's state folder takes one agent, and an
installation that kustomize made can be taken over.
*/}}
{{- $top := dict "Values" .Values "Release" .Release "Chart" .Chart }}
{{- $local := dict "name" "orlop" "driver" "csi.orlop.io" "shared" false
      "own" .Values.local "classes" .Values.classes "config" .Values.config "pools" .Values.pools }}
{{- $nfs := dict "name" "orlop-nfs" "driver" "nfs.csi.orlop.io" "shared" true
      "own" .Values.nfs "classes" .Values.nfs.classes "config" .Values.nfs.config "pools" dict }}

{{- include "orlop.checkValues" . }}
{{- range list $local $nfs }}
{{- $_ := mergeOverwrite . $top }}
{{- include "orlop.checkVolumes" . }}
{{- if .own.enabled }}
{{- include "orlop.checkAlone" . }}
{{ include "orlop.csiDriver" . }}
{{ include "orlop.rights" . }}
{{ include "orlop.configMap" . }}
{{ include "orlop.daemonSet" . }}
{{ include "orlop.classes" . }}
{{ include "orlop.protection" . }}
{{ include "orlop.podMonitor" . }}
{{- end }}
{{- end }}
