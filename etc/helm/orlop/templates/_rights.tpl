{{- /*
Begins a role for the driver's account, after its binding; the rules follow. It takes the driver,
the role's name, and its namespace, which is empty for the whole cluster.
*/}}
{{- define "orlop.role" -}}
{{- $driver := index . 0 }}
{{- $metadata := dict "name" (index . 1) "labels" (include "orlop.labels" $driver | fromYaml) }}
{{- $kind := "ClusterRole" }}
{{- with index . 2 }}
{{- $kind = "Role" }}
{{- $_ := set $metadata "namespace" . }}
{{- end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $driver.name }}, namespace: {{ quote $driver.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
{{- end }}

{{- /* The files of etc/kubernetes say what each right is for. */}}
{{- define "orlop.rights" -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "orlop.labels" . | nindent 4 }}

{{ include "orlop.role" (list . .name "") }}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotclasses], verbs: [get, list]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get, list, watch, patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents/status], verbs: [patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, create, delete]}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list, create, patch]}
  {{- if .shared }}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattributesclasses], verbs: [get]}
  {{- end }}

{{ include "orlop.role" (list . .name .Release.Namespace) }}
  - {apiGroups: [storage.k8s.io], resources: [csistoragecapacities], verbs: [create, patch, delete]}
  {{- if .shared }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create, patch]}
  {{- end }}

{{- if .Values.secrets.namespace }}
{{ include "orlop.role" (list . .name .Values.secrets.namespace) }}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- end }}

{{- if not .shared }}
{{- if .Values.snapshots.bind }}
{{ include "orlop.role" (list . "orlop-snapshot-binding" "") }}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [watch, patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots/status], verbs: [patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [create, delete]}
{{- end }}

{{- if .Values.statistics.enabled }}
{{ include "orlop.role" (list . "orlop-statistics" "") }}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
{{- end }}

{{- if .Values.cronjobs.enabled }}
{{ include "orlop.role" (list . "orlop-cronjob" "") }}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list, watch, patch]}
  - {apiGroups: [batch], resources: [cronjobs/status], verbs: [patch]}
  - {apiGroups: [batch], resources: [cronjobs/finalizers], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
{{ include "orlop.role" (list . "orlop-cronjob" .Release.Namespace) }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [orlop-cronjob], verbs: [get, patch]}
{{- end }}

{{- if .Values.replaceClaims }}
{{ include "orlop.role" (list . "orlop-replace-claims" "") }}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [delete]}
{{- end }}
{{- end }}
{{- end }}
