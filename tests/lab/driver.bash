# shellcheck shell=bash
# The DaemonSet of etc/kubernetes on a sandbox, and pods that use it. Source this after sandbox.bash,
# inside tests/lab/cluster.

# Every kubectl would otherwise write to the home folder.
export KUBECACHEDIR=$LAB/kubectl-cache

# The lab has no kube-proxy to lead pods to its API server.
route_api_service() {
  local service
  service=$(kubectl get service kubernetes -o 'jsonpath={.spec.clusterIP}')
  ip address add "$service/32" dev lo
  iptables -t nat -A OUTPUT -d "$service" -p tcp --dport 443 -j DNAT --to 127.0.0.1:6443
}

# driver_deploy FOLDER: applies etc/kubernetes or one of its overlays. Only the state's hostPath
# differs from what a user gets.
driver_deploy() {
  local overlay=$SANDBOX_ROOT/overlay
  mkdir -p "$overlay" "$STATE"
  cat >"$overlay/kustomization.yaml" <<END
resources: [$(realpath --relative-to "$overlay" "$ORLOP_SOURCE/$1")]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: orlop, namespace: kube-system}
      spec: {template: {spec: {volumes: [{name: state, hostPath: {path: $STATE}}]}}}
END
  if [[ ! -e $overlay/imported ]]; then
    "$ORLOP_SOURCE/tests/lab/image" "$(kubectl kustomize "$overlay" | sed -n 's/^ *image: //p')"
    route_api_service
    touch "$overlay/imported"
  fi
  kubectl apply -k "$overlay" >/dev/null
  driver_rolled_out
}

# chart COMMAND [HELM-OPTION...]: the Helm chart, on the same state as driver_deploy's.
chart() {
  HOME=$LAB helm "$1" orlop "$ORLOP_SOURCE/etc/helm/orlop" --namespace kube-system \
    --set "local.stateDir=$STATE" "${@:2}"
}

# chart_uninstall [HELM-OPTION...]: returns once the agents have ended.
chart_uninstall() {
  HOME=$LAB helm uninstall orlop --namespace kube-system "$@"
  await not driver_pid
}

driver_rolled_out() {
  kubectl -n kube-system rollout status daemonset/orlop --timeout 120s >/dev/null
  await driver_is_registered
}

driver_is_registered() {
  [[ $(kubectl get csinode lab -o 'jsonpath={.spec.drivers[*].name}') == csi.orlop.io ]]
}

# driver_pid: the agent, as the lab's containerd knows it.
driver_pid() {
  local id
  for id in $(ctr -n k8s.io containers list --quiet 'labels."io.kubernetes.container.name"==orlop'); do
    ctr -n k8s.io tasks list | awk -v id="$id" '$1 == id && $3 == "RUNNING" { print $2 }'
  done | grep .
}

driver_log() {
  cat /var/log/pods/kube-system_orlop-*/orlop/*.log
}

# driver_loops: the devices of its volumes. Their files' paths are those inside a container, so
# they are told by the filesystem that they lie on.
driver_loops() {
  losetup --list --noheadings --output NAME,BACK-MAJ:MIN |
    awk -v disk="$(mountpoint --fs-devno "$SANDBOX")" '$2 == disk { print $1 }'
}

# driver_mounts: its volumes' mounts under the kubelet's root.
driver_mounts() {
  mounts_under "$LAB_KUBELET" | grep -E 'kubernetes\.io[~/]csi/' || true
}

# driver_remove: ends every container and releases every volume, whatever state the cluster is in.
driver_remove() {
  local id target device
  kill -KILL "$(<"$LAB/kubelet.pid")" 2>/dev/null || true
  for target in $(driver_mounts); do fsfreeze --unfreeze "$target" 2>/dev/null || true; done
  for id in $(ctr -n k8s.io tasks list --quiet); do
    ctr -n k8s.io tasks delete --force "$id" &>/dev/null || true
  done
  for target in $(driver_mounts); do umount "$target" || true; done
  for device in $(driver_loops); do
    # The kubelet holds a raw device open through a loop device of its own.
    losetup --noheadings --output NAME --associated "$device" | xargs -r losetup --detach
    losetup --detach "$device" && await loop-remove "$device"
  done
  sandbox_end
}

# claim NAME CLASS SIZE [JQ-FILTER]: makes a claim, changed by the filter.
claim() {
  jq -n --arg name "$1" --arg class "$2" --arg size "$3" '{apiVersion: "v1",
    kind: "PersistentVolumeClaim", metadata: {$name}, spec: {storageClassName: $class,
    accessModes: ["ReadWriteOnce"], resources: {requests: {storage: $size}}}} | '"${4:-.}" |
    kubectl create -f - >/dev/null
}

# pod NAME CLAIM [JQ-FILTER]: makes an idle pod with the claim at /data, changed by the filter.
pod() {
  jq -n --arg name "$1" --arg claim "$2" '{apiVersion: "v1", kind: "Pod", metadata: {$name},
    spec: {terminationGracePeriodSeconds: 1, automountServiceAccountToken: false,
      containers: [{name: "main", image: $ENV.LAB_IMAGE,
        command: ["sh", "-c", "trap exit TERM; sleep inf & wait"],
        volumeMounts: [{name: "data", mountPath: "/data"}]}],
      volumes: [{name: "data", persistentVolumeClaim: {claimName: $claim}}]}} | '"${3:-.}" |
    kubectl create -f - >/dev/null
}

pods_ready() {
  kubectl wait --for condition=Ready --timeout 120s pod "$@" >/dev/null
}
