apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata:
  name: orlop
  labels:
    app.kubernetes.io/name: orlop
    velero.io/csi-volumesnapshot-class: "true"
  annotations:
    # Each driver has a default of its own.
    snapshot.storage.kubernetes.io/is-default-class: "true"
driver: csi.orlop.io
deletionPolicy: Delete
