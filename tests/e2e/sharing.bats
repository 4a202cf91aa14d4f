#!/usr/bin/env bats
# Shared volumes with no cluster: through CSI's controller calls, and between two hosts.

load lib/common
load lib/csi
load ../lab/array
load ../lab/nodes

setup() {
  array_is_possible || skip "needs FUSE and nbdfuse"
  test_begin 1G
  array_start
  STAGING=$SANDBOX/staging
  mkdir "$STAGING"
  CAPABILITY=$(capability SINGLE_NODE_WRITER)
}

teardown() {
  local status=0
  nodes_stop || status=1
  array_end && test_end && return "$status"
}

# on NODE: starts its agent if need be, and has the calls go there.
on() {
  use_node "$1"
  ENDPOINT=$SANDBOX_ROOT/$1-csi.sock
  [[ -n $AGENT_PID ]] || agent_start "${ARRAY_OPTIONS[@]}" --set "plugins.csi.endpoint=$ENDPOINT" \
    --set "secrets_dir=$SANDBOX/secrets"
}

# make_disk [FIELD...]: sets CONTEXT.
make_disk() {
  run -0 create disk "$(range 320)" 'parameters:={"type": "array", "fsType": "xfs"}' "$@"
  CONTEXT=$(jq -c .volume.volume_context <<<"$output")
}

# give NODE [FIELD...]; take NODE
give() {
  csi ControllerPublishVolume volume_id=disk "node_id=$1" "volume_capability:=$CAPABILITY" "${@:2}"
}

take() {
  csi ControllerUnpublishVolume volume_id=disk "node_id=$1"
}

# mount_on NODE: as an orchestrator whose controller is "boss".
mount_on() {
  local grant
  on boss
  grant=$(give "$1" | jq -c .publish_context)
  on "$1"
  stage disk "volume_context:=$CONTEXT" "publish_context:=$grant"
}

@test "an orchestrator moves a volume between nodes that have never seen it" {
  on boss
  shows '[.capabilities[].rpc.type]' '[1,3,4,5,6,7,9,12,13,2,14]' csi ControllerGetCapabilities
  make_disk
  equals "$(jq -c .volume.accessible_topology <<<"$output")" '[]'
  mount_on one
  write_data "$STAGING"

  on boss
  gives FailedPrecondition give two
  says one
  csi ControllerExpandVolume volume_id=disk "$(range 640)"
  on one
  csi NodeExpandVolume volume_id=disk "volume_path=$STAGING" "$(range 640)"
  (($(size_mib "$STAGING") > 500))
  unstage disk
  equals "$(array_holders disk)" one

  on boss
  take one
  take one
  take never
  mount_on two
  data_intact "$STAGING"
  # With no unstaging before it, as after a node's loss.
  on boss
  take two
  not dd if=/dev/zero of="$STAGING/late" bs=4k count=1 oflag=direct conv=fsync
  csi DeleteVolume volume_id=disk
  take two
  gives NotFound give one
}

@test "the controller calls take attributes and secrets, and refuse a filesystem to many nodes" {
  on boss
  CAPABILITY=$(capability MULTI_NODE_MULTI_WRITER) gives InvalidArgument \
    create many 'parameters:={"type": "array"}'
  local secrets='secrets:={"token": "s3cret"}'
  array_demand s3cret
  make_disk 'mutable_parameters:={"iops": "100"}' "$secrets"
  equals "$(array_disk disk .iops)" 100
  gives InvalidArgument csi ControllerModifyVolume volume_id=disk 'mutable_parameters:={"x": "1"}' "$secrets"
  csi ControllerModifyVolume volume_id=disk 'mutable_parameters:={"iops": "200"}' "$secrets"
  equals "$(array_disk disk .iops)" 200
  # Those of an earlier call are not kept.
  not csi ControllerExpandVolume volume_id=disk "$(range 640)"
  csi ControllerExpandVolume volume_id=disk "$(range 640)" "$secrets"
  csi DeleteVolume volume_id=disk "$secrets"
  equals "$(array_disks)" ""
}

@test "a second host is refused a volume that the first has, and gets it afterwards" {
  on one
  make_class array type=array fsType=xfs
  orlop create data --class array --size 320Mi --mount "$SANDBOX/at-one"
  write_data "$SANDBOX/at-one"
  on two
  run orlop recover
  orlop unmount data
  run -1 orlop mount data "$SANDBOX/at-two"
  says one
  not mountpoint -q "$SANDBOX/at-two"
  on one
  orlop unmount data
  on two
  orlop mount data "$SANDBOX/at-two"
  data_intact "$SANDBOX/at-two"
  equals "$(array_holders "$(array_disks)")" two
}

@test "a class and its claim for many nodes are applied together" {
  on one
  {
    jq -n '{apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: {name: "array"},
      provisioner: "csi.orlop.io", parameters: {type: "array"}}'
    claim_json raw array 32Mi | jq '. * {apiVersion: "v1", kind: "PersistentVolumeClaim",
      spec: {accessModes: ["ReadWriteMany"], volumeMode: "Block"}}'
  } | jq -s '{apiVersion: "v1", kind: "List", items: .}' | orlop apply -f -
  await field_is pvc raw .status.phase Bound
}

# refused_with NAME NAMESPACE MESSAGE
refused_with() {
  local class=class$((++CLASSES))
  make_class "$class" type=array "csi.storage.k8s.io/secret-name=$1" \
    ${2:+"csi.storage.k8s.io/secret-namespace=$2"}
  run -1 orlop create "$class" --class "$class" --size 320Mi
  says "$3"
}

# shellcheck disable=SC2016 # templates
@test "a secret's name and files are checked" {
  on one
  array_demand s3cret
  refused_with login "" "needs both a name and a namespace"
  refused_with login '${pvc.name}' 'may use ${pv.name} and ${pvc.namespace}'
  refused_with "\${pvc.annotations['absent']}" team "has no value"
  refused_with ../../etc team "must be lower-case letters"
  refused_with absent team "make the folder $SANDBOX/secrets/team/absent"

  local file=$SANDBOX/secrets/default/login/token
  mkdir -p "${file%/*}"
  printf '\xef\xbb\xbfs3cret\r\n' >"$file"
  refused_with login '${pvc.namespace}' "only root can read"
  chmod 600 "$file"
  await field_is pvc "class$CLASSES" .status.phase Bound
  printf s3cret | iconv -t UTF-16 >"$file"
  refused_with login default "is not UTF-8 text"
}
