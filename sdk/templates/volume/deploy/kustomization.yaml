# kubectl apply -k deploy
#
# orlop's manifests as a driver of its own, which can share a cluster with orlop and with others:
# its names, its state folder and its port all differ.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - base
  - class.yaml
labels:
  - pairs:
      app.kubernetes.io/name: "@NAME@"
    includeSelectors: true
images:
  - name: localhost/orlop
    newName: localhost/@NAME@
    newTag: 0.1.0
configMapGenerator:
  - name: orlop
    behavior: replace
    files:
      - orlop.conf
patches:
  - path: daemonset.yaml
  - target: {kind: StorageClass, name: orlop|orlop-autogrow}
    patch: |
      $patch: delete
      kind: StorageClass
      metadata: {name: any}
  - target: {kind: CSIDriver}
    patch: |
      - {op: replace, path: /metadata/name, value: "@NAME@.csi.example.com"}
  - target: {name: orlop}
    patch: |
      - {op: replace, path: /metadata/name, value: "@NAME@-csi"}
  - target: {kind: ValidatingAdmissionPolicyBinding}
    patch: |
      - {op: replace, path: /spec/policyName, value: "@NAME@-protect"}
  - target: {name: orlop-protect}
    patch: |
      - {op: replace, path: /metadata/name, value: "@NAME@-protect"}
