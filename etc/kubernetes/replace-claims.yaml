# Lets the agents delete claims, as `orlop move` and `orlop import --replace` must to put a new one
# in the old one's place. Apply it for that work, and delete it afterwards.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: orlop-replace-claims
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: orlop-replace-claims
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: orlop-replace-claims
subjects:
  - kind: ServiceAccount
    name: orlop
    namespace: kube-system
