apiVersion: v1
kind: ServiceAccount
metadata:
  name: orlop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: orlop
rules:
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  # Patched to take a claim or hand it back, and to raise its request. Created by `orlop import`,
  # `recover` and `undelete`.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses]
    verbs: [get, list]
  # Patched for their finalizer, and to note a snapshot's handle before it is cut.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [get, list, watch, patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents/status]
    verbs: [patch]
  # Read as a claim's dataSource. Schedules and `orlop revert` create and delete them.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [get, list, create, delete]
  # To tell whether a volume's node has left the cluster.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # Listed for `orlop describe`.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: orlop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: orlop
subjects:
  - kind: ServiceAccount
    name: orlop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: orlop
rules:
  - apiGroups: [storage.k8s.io]
    resources: [csistoragecapacities]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: orlop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: orlop
subjects:
  - kind: ServiceAccount
    name: orlop
