# Adds a default VolumeSnapshotClass, so the snapshot CRDs must be installed first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - class.yaml
