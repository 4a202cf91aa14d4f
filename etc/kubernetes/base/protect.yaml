# Refuses to delete a claim that has the annotation orlop.io/protect. Without this policy the claim
# goes, but the agent still keeps its data.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: orlop-protect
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
  name: orlop-protect
spec:
  policyName: orlop-protect
  validationActions: [Deny]
