# Volumes on an NFS export: name it in orlop.conf. It is a driver of its own, since attachRequired
# covers a whole driver, and it runs beside the base or without it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
nameSuffix: -nfs
labels:
  - pairs:
      app.kubernetes.io/name: orlop-nfs
    includeSelectors: true
resources:
  - ../../base
components:
  - ../../components/sharing
configMapGenerator:
  - {name: orlop, namespace: kube-system, behavior: replace, files: [orlop.conf]}
patches:
  - path: daemonset.yaml
    target: {kind: DaemonSet, name: orlop}
  - path: class.yaml
  - patch: |
      $patch: delete
      apiVersion: storage.k8s.io/v1
      kind: StorageClass
      metadata: {name: orlop-autogrow}
  # Every node has the same room, so it is no guide for the scheduler.
  - patch: |
      - {op: replace, path: /spec/storageCapacity, value: false}
    target: {kind: CSIDriver}
# These come after nameSuffix.
replacements:
  - source: {kind: StorageClass, fieldPath: provisioner}
    targets:
      - {select: {kind: CSIDriver}, fieldPaths: [metadata.name]}
  - source: {kind: ValidatingAdmissionPolicy, fieldPath: metadata.name}
    targets:
      - {select: {kind: ValidatingAdmissionPolicyBinding}, fieldPaths: [spec.policyName]}
