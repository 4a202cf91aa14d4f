# For a cluster that has no snapshot-controller: each agent binds the VolumeSnapshots of its own
# volumes. The snapshot CRDs must be installed first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../snapshots
  - rbac.yaml
patches:
  - target: {kind: DaemonSet, name: orlop}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --set}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: plugins.snapshots.bind=true}
