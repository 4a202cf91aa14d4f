apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: orlop-snapshot-binding
rules:
  # Patched for their finalizer.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [watch, patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots/status]
    verbs: [patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: orlop-snapshot-binding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: orlop-snapshot-binding
subjects:
  - {kind: ServiceAccount, name: orlop, namespace: kube-system}
