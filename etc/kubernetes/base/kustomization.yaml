apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
labels:
  - pairs:
      app.kubernetes.io/name: orlop
resources:
  - csidriver.yaml
  - rbac.yaml
  - daemonset.yaml
  - classes.yaml
  - protect.yaml
# The name gains a hash of the file, so an edit rolls the DaemonSet.
configMapGenerator:
  - name: orlop
    files:
      - orlop.conf
