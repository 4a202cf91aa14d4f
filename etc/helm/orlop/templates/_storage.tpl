{{- define "orlop.csiDriver" -}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: {{ .driver }}
  labels: {{- include "orlop.labels" . | nindent 4 }}
  annotations:
    # Volumes outlive the release. Without this object, Kubernetes would try to attach those in use.
    helm.sh/resource-policy: keep
spec:
  attachRequired: {{ .shared }}
  podInfoOnMount: true
  storageCapacity: {{ not .shared }}
  fsGroupPolicy: File
  # Never Ephemeral: an inline volume would let a pod's author write a class's parameters.
  volumeLifecycleModes: [Persistent]
{{- end }}

{{- define "orlop.classes" -}}
{{- range $name, $values := .classes }}
{{- if and (kindIs "map" $values) (ne (toString (get ($values | default dict) "enabled")) "false") }}

{{- $parameters := dict }}
{{- range list $values.extraParameters $values.parameters }}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}
{{- $_ := set $parameters $key (include "orlop.text" $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and $.shared (not $parameters.type) (not $parameters.pool) }}
{{- $_ := set $parameters "type" "nfs" }}
{{- end }}

{{- $metadata := dict "name" $name "annotations" (deepCopy ($values.annotations | default dict))
      "labels" (include "orlop.labels" (set (omit $) "labels" $values.labels) | fromYaml) }}
{{- if $values.default }}
{{- $_ := set $metadata.annotations "storageclass.kubernetes.io/is-default-class" "true" }}
{{- end }}

{{- $class := dict "apiVersion" "storage.k8s.io/v1" "kind" "StorageClass" "metadata" $metadata
      "provisioner" $.driver "parameters" $parameters "allowVolumeExpansion" true
      "volumeBindingMode" (ternary "Immediate" "WaitForFirstConsumer" $.shared) }}
{{- range $key, $value := pick $values "reclaimPolicy" "volumeBindingMode" "allowVolumeExpansion"
      "mountOptions" "allowedTopologies" }}
{{- $_ := set $class $key $value }}
{{- end }}
{{- include "orlop.checkClass" (list $ $class) }}
---
{{ toYaml $class }}
{{- end }}
{{- end }}

{{- if and .Values.snapshots.enabled (not .shared) }}
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata:
  name: {{ .name }}
  labels:
    {{- include "orlop.labels" . | nindent 4 }}
    velero.io/csi-volumesnapshot-class: "true"
  annotations:
    snapshot.storage.kubernetes.io/is-default-class: {{ quote .Values.snapshots.default }}
driver: {{ .driver }}
deletionPolicy: {{ .Values.snapshots.deletionPolicy }}
{{- end }}
{{- end }}

{{- /* Refuses to delete a claim that has the annotation orlop.io/protect. */}}
{{- define "orlop.protection" -}}
{{- $name := replace "orlop" "orlop-protect" .name -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "orlop.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [persistentvolumeclaims]
  validations:
    - expression: >-
        !has(oldObject.metadata.annotations) ||
        !('orlop.io/protect' in oldObject.metadata.annotations) ||
        oldObject.metadata.annotations['orlop.io/protect'] in ['false', '']
      message: "the claim is protected: to delete it, first remove its annotation orlop.io/protect"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "orlop.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
