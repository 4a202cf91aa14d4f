# shellcheck shell=bash
# Agents that share the example array, as the nodes "one" and "two" of a cluster. The cluster's own
# controllers attach and detach; these functions stand in for the kubelets. Source this after
# sandbox.bash, inside tests/lab/cluster.

# shellcheck source=tests/lab/nodes.bash
source "$(dirname "${BASH_SOURCE[0]}")/nodes.bash"
# shellcheck source=tests/lab/array.bash
source "$(dirname "${BASH_SOURCE[0]}")/array.bash"

export ATTACHMENTS=/apis/storage.k8s.io/v1/volumeattachments
export LEASES=/apis/coordination.k8s.io/v1/namespaces/kube-system/leases
export PODS=/api/v1/namespaces/default/pods

# A Node whose volumes the cluster attaches, as a kubelet registers it.
sharing_node() {
  kube_node "$1"
  kube_patch "/api/v1/nodes/$1" '{"metadata": {"annotations":
    {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}}}'
}

# Once for a cluster: the driver and its rights as etc/kubernetes has them, the nodes, and the class.
sharing_install() {
  cp -r "$ORLOP_SOURCE/etc/kubernetes" "$LAB/deploy"
  echo '{namespace: kube-system, resources: [base], components: [components/sharing]}' \
    >"$LAB/deploy/kustomization.yaml"
  ORLOP_SOURCE=$LAB agent_account "$LAB/agent.kubeconfig" deploy
  kubectl kustomize "$LAB/deploy" | kubectl create --dry-run=client -o json -f - |
    jq 'select(.kind == "CSIDriver")' | kube_create /apis/storage.k8s.io/v1/csidrivers
  sharing_node one
  sharing_node two
  kube_class array Immediate type=array fsType=xfs
}

# launch_node NAME [ORLOPD-OPTION...]; start_node also waits until it is ready.
launch_node() {
  use_node "$1"
  agent_launch --set "plugins.kubernetes.kubeconfig=$LAB/agent.kubeconfig" "${ARRAY_OPTIONS[@]}" \
    --set "plugins.csi.enabled=true" --set "plugins.csi.endpoint=$SANDBOX_ROOT/$1-csi.sock" \
    --set plugins.csi.registration_dir= --set plugins.csi.capacity_namespace= "${@:2}"
}

start_node() {
  launch_node "$@"
  await api /readyz
}

leader() {
  kube "$LEASES" | jq -r '.items[] | select(.metadata.name | startswith("csi.orlop.io-array")) |
    .spec.holderIdentity' | sort | xargs
}

is_leader() {
  [[ $(leader) == "$1" ]]
}

# make_pod NAME CLAIM NODE: as if the scheduler had placed it.
make_pod() {
  printf '{"metadata":{"name":"%s"},"spec":{"nodeName":"%s","terminationGracePeriodSeconds":0,
    "containers":[{"name":"c","image":"none"}],
    "volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"%s"}}]}}' "$1" "$3" "$2" |
    kube_create "$PODS"
}

# attachment VOLUME NODE: the path of the VolumeAttachment, by the cluster's rule for its name.
attachment() {
  local sum
  sum=$(printf %s "$1csi.orlop.io$2" | sha256sum)
  echo "$ATTACHMENTS/csi-${sum%% *}"
}

# make_attachment VOLUME NODE: as the cluster would.
make_attachment() {
  local path
  path=$(attachment "$1" "$2")
  printf '{"metadata":{"name":"%s"},"spec":{"attacher":"csi.orlop.io","nodeName":"%s",
    "source":{"persistentVolumeName":"%s"}}}' "${path##*/}" "$2" "$1" | kube_create "$ATTACHMENTS"
}

is_attached() {
  [[ $(kube "$(attachment "$1" "$2")") == *'"attached": true'* ]]
}

is_detached() {
  kube_lacks "$(attachment "$1" "$2")"
}

# report_in_use NODE [VOLUME]: what a kubelet tells the cluster before it mounts, and after it has
# unmounted.
report_in_use() {
  kube_patch "/api/v1/nodes/$1/status" \
    "{\"status\": {\"volumesInUse\": [${2:+\"kubernetes.io/csi/csi.orlop.io^$2\"}]}}"
}

# stage VOLUME NODE: mounts it at $SANDBOX/NODE-VOLUME. $CAPABILITY may replace the usual one.
stage() {
  local capability='{"mount": {}, "access_mode": {"mode": "SINGLE_NODE_MULTI_WRITER"}}'
  mkdir -p "$SANDBOX/$2-$1"
  csi-call "$SANDBOX_ROOT/$2-csi.sock" NodeStageVolume "{\"volume_id\": \"$1\",
    \"staging_target_path\": \"$SANDBOX/$2-$1\", \"volume_capability\": ${CAPABILITY:-$capability},
    \"volume_context\": {\"pool\": \"array\"}}"
}

unstage() {
  csi-call "$SANDBOX_ROOT/$2-csi.sock" NodeUnstageVolume \
    "{\"volume_id\": \"$1\", \"staging_target_path\": \"$SANDBOX/$2-$1\"}"
}

# arrive CLAIM VOLUME NODE: a pod of the name CLAIM-NODE gets the volume.
arrive() {
  make_pod "$1-$3" "$1" "$3"
  await is_attached "$2" "$3"
  report_in_use "$3" "$2"
  await stage "$2" "$3"
}

# depart CLAIM VOLUME NODE: that pod ends in good order.
depart() {
  kube_delete "$PODS/$1-$3"
  await unstage "$2" "$3"
  report_in_use "$3"
  await is_detached "$2" "$3"
}

# out_of_service NODE; in_service NODE
out_of_service() {
  kube_patch "/api/v1/nodes/$1" \
    '{"spec": {"taints": [{"key": "node.kubernetes.io/out-of-service", "effect": "NoSchedule"}]}}'
}

in_service() {
  kube_patch "/api/v1/nodes/$1" '{"spec": {"taints": null}}'
}

has_no_record() {
  [[ -z $(ls "$SANDBOX/$1/volumes") ]]
}

# Ends the agents and the array, and removes what a failed test has left in the cluster.
sharing_end() {
  local status=0 name collection
  for name in "${!NODE_PIDS[@]}" "${ORLOP_NODE_NAME:-}"; do
    [[ -z $name ]] || use_node "$name"
    [[ -z $AGENT_PID ]] || kill -CONT "$AGENT_PID" 2>/dev/null || true
  done
  nodes_stop || status=1
  array_end || status=1
  for collection in "$PODS" "$ATTACHMENTS" "$CLAIMS" "$VOLUMES"; do
    for name in $(kube "$collection" | jq -r '.items[].metadata.name'); do
      kube_delete "$collection/$name" && kube_patch "$collection/$name" '{"metadata": {"finalizers": null}}'
    done 2>/dev/null || true
  done
  for name in $(kube "$LEASES" | jq -r '.items[].metadata.name | select(startswith("csi.orlop.io"))'); do
    kube_delete "$LEASES/$name"
  done
  for name in one two; do
    in_service "$name" && report_in_use "$name" || status=1
  done
  return "$status"
}
