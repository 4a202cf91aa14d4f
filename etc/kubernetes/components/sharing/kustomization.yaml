# For a driver with a pool that several nodes reach: see docs/sharing.md. attachRequired cannot be
# changed, so give such a driver a name of its own, or delete the CSIDriver before applying this.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: CSIDriver}
    patch: |-
      - {op: replace, path: /spec/attachRequired, value: true}
  - target: {kind: ClusterRole, name: orlop}
    patch: |-
      - op: add
        path: /rules/-
        value:
          apiGroups: [storage.k8s.io]
          resources: [volumeattachments]
          verbs: [get, list, watch, patch]
      - op: add
        path: /rules/-
        value: {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [storage.k8s.io], resources: [volumeattributesclasses], verbs: [get]}
  # This covers every Lease of the namespace, and in kube-system the control plane's too. To avoid
  # that, run the driver in a namespace of its own, and set lease_namespace to it.
  - target: {kind: Role, name: orlop}
    patch: |-
      - op: add
        path: /rules/-
        value:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [list, watch, create, patch]
