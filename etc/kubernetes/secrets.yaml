# Lets the agents read the Secrets that classes name, in one namespace. Every node's agent gets this
# right, so keep nothing else there. Change the subject if the driver has another account.
apiVersion: v1
kind: Namespace
metadata:
  name: orlop-secrets
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: orlop
  namespace: orlop-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: orlop
  namespace: orlop-secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: orlop
subjects:
  - {kind: ServiceAccount, name: orlop, namespace: kube-system}
