# shellcheck shell=bash
# Agents on this host as the nodes of a cluster that has no kubelet. Source this after sandbox.bash,
# inside tests/lab/cluster.

export KUBECACHEDIR=$LAB/kubectl-cache
export CLAIMS=/api/v1/namespaces/default/persistentvolumeclaims
export VOLUMES=/api/v1/persistentvolumes

# kube PATH [CURL-OPTION...]: as the administrator, and much quicker to start than kubectl.
kube() {
  curl -sS --fail-with-body --noproxy '*' --cacert "$LAB/certs/apiserver.crt" \
    -H "Authorization: Bearer $(sed -n '1s/,.*//p' "$LAB/tokens")" "https://127.0.0.1:6443$1" "${@:2}"
}

# kube_create PATH: of the object on standard input.
kube_create() {
  kube "$1" -H 'Content-Type: application/json' --data-binary @- >/dev/null
}

# kube_patch PATH JSON
kube_patch() {
  kube "$1" -X PATCH -H 'Content-Type: application/merge-patch+json' -d "$2" >/dev/null
}

kube_delete() {
  kube "$1" -X DELETE >/dev/null
}

# kube_has PATH JQ-CONDITION
kube_has() {
  local object
  object=$(kube "$1") && jq -e "$2" <<<"$object" >/dev/null && return
  echo "not $2: $object" >&2
  return 1
}

kube_lacks() {
  [[ $(kube "$1" 2>/dev/null | jq .code) == 404 ]]
}

# kube_class NAME BINDING-MODE KEY=VALUE...
kube_class() {
  jq -n --arg name "$1" --arg mode "$2" '{metadata: {$name}, provisioner: "csi.orlop.io",
    volumeBindingMode: $mode, allowVolumeExpansion: true,
    parameters: ($ARGS.positional | map(capture("(?<key>[^=]*)=(?<value>.*)")) | from_entries)}' \
    --args "${@:3}" | kube_create /apis/storage.k8s.io/v1/storageclasses
}

# claim_json NAME CLASS SIZE [NODE]: with a node, as if the scheduler had chosen it.
claim_json() {
  local annotation=${4:+\"volume.kubernetes.io/selected-node\":\"$4\"}
  printf '{"metadata":{"name":"%s","annotations":{%s}},"spec":{"storageClassName":"%s",' \
    "$1" "$annotation" "$2"
  printf '"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"%s"}}}}\n' "$3"
}

kube_claim() {
  claim_json "$@" | kube_create "$CLAIMS"
}

is_bound() {
  kube_has "$CLAIMS/$1" '.status.phase == "Bound"'
}

# volume_of CLAIM
volume_of() {
  kube "$CLAIMS/$1" | jq -er .spec.volumeName
}

# kube_node NAME: with the label that a kubelet would add for the driver.
kube_node() {
  jq -n --arg name "$1" '{metadata: {$name, labels: {"topology.csi.orlop.io/node": $name}}}' |
    kube_create /api/v1/nodes
}

# agent_account FILE [OVERLAY]: writes a kubeconfig with the agent's own rights, from etc/kubernetes.
agent_account() {
  kubectl kustomize "$ORLOP_SOURCE/${2:-etc/kubernetes}" |
    kubectl create --dry-run=client -o json -f - |
    jq 'select(.kind | test("Role|ServiceAccount"))' | kubectl apply -f - >/dev/null
  kubectl config view --flatten >"$1"
  kubectl --kubeconfig "$1" config set-credentials admin \
    --token "$(kubectl -n kube-system create token orlop)" >/dev/null
}

# use_node NAME: has agent_start, agent_stop, api and orlop mean that node's agent.
use_node() {
  declare -gA NODE_PIDS
  [[ -z ${ORLOP_NODE_NAME:-} ]] || NODE_PIDS[$ORLOP_NODE_NAME]=$AGENT_PID
  export ORLOP_NODE_NAME=$1 ORLOP_SOCKET=$SANDBOX_ROOT/$1.sock
  # shellcheck disable=SC2034 # sandbox.bash reads them
  AGENT_PID=${NODE_PIDS[$1]:-} STATE=$SANDBOX/$1
}

# nodes_stop: fails unless every agent exits cleanly.
nodes_stop() {
  local name status=0
  for name in ${ORLOP_NODE_NAME:-} "${!NODE_PIDS[@]}"; do
    use_node "$name"
    [[ -z $AGENT_PID ]] || agent_stop || status=1
  done
  return "$status"
}

# holds NODE VOLUME: it has both the record and the storage.
holds() {
  ORLOP_SOCKET=$SANDBOX_ROOT/$1.sock api "/orlop/v1/volumes/$2" >/dev/null &&
    [[ -n $(find "$SANDBOX/$1" -name "$2*" -size +1M) ]]
}

has_nothing_of() {
  equals "$(find "$SANDBOX/$1" -name "$2*")" ""
}

# has_cluster_event OBJECT PART-OF-MESSAGE
has_cluster_event() {
  kube_has "/api/v1/events?fieldSelector=involvedObject.name=$1" \
    "any(.items[]; .message | contains(\"$2\"))"
}

# remove CLAIM...: deletes them, and waits until their volumes are gone.
remove() {
  local claim volume volumes=()
  for claim; do
    volumes+=("$(volume_of "$claim")")
    kube_delete "$CLAIMS/$claim"
  done
  for volume in "${volumes[@]}"; do await kube_lacks "$VOLUMES/$volume"; done
}
