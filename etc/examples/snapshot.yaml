# A snapshot of the claim in claim.yaml, and a new claim that starts with its content.
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshot
metadata:
  name: before-upgrade
spec:
  source:
    persistentVolumeClaimName: data
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: copy
  annotations:
    orlop.io/snapshot-schedule: "@daily"
    orlop.io/snapshot-keep: daily=7,weekly=4
spec:
  accessModes: [ReadWriteOnce]
  dataSource:
    apiGroup: snapshot.storage.k8s.io
    kind: VolumeSnapshot
    name: before-upgrade
  resources:
    requests:
      storage: 1Gi
