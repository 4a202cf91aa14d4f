apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: orlop
provisioner: nfs.csi.orlop.io
volumeBindingMode: Immediate
parameters:
  type: nfs
  fsType: null
