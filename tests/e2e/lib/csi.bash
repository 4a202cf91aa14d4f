# shellcheck shell=bash
# An agent that serves CSI, and calls to it. Load it after common.

MIB=$((1 << 20))

setup() {
  command -v csi-call >/dev/null || skip "needs the csi plugin"
  test_begin 4G
  ENDPOINT=$SANDBOX_ROOT/csi.sock
  STAGING=$SANDBOX/staging
  TARGET=$SANDBOX/pods/target
  mkdir "$STAGING" "$SANDBOX/pods"
  CAPABILITY=$(capability SINGLE_NODE_WRITER)
}

teardown() {
  ! mountpoint -q "${STAGING:-}" || fsfreeze --unfreeze "$STAGING" 2>/dev/null || true
  test_end
}

start() {
  agent_start --set node_name=n1 --set "plugins.csi.endpoint=unix://$ENDPOINT" "$@"
}

# capability MODE [ACCESS-TYPE]
capability() {
  echo "{\"access_mode\": {\"mode\": \"$1\"}, ${2:-\"mount\": {\}}}"
}

# csi METHOD [FIELD...]: a field is NAME=TEXT or NAME:=JSON.
csi() {
  local field fields=()
  for field in "${@:2}"; do
    if [[ ${field%%=*} == *: ]]; then
      fields+=("\"${field%%:=*}\": ${field#*=}")
    else
      fields+=("\"${field%%=*}\": \"${field#*=}\"")
    fi
  done
  local IFS=,
  csi-call "$ENDPOINT" "$1" "{${fields[*]}}"
}

# gives CODE COMMAND...
gives() {
  run -1 "${@:2}"
  # shellcheck disable=SC2154 # bats sets it
  equals "${output%%:*}" "$1" || { echo "$output" && return 1; }
}

# shows JQ-FILTER VALUE COMMAND...
shows() {
  run -0 "${@:3}"
  equals "$(jq -cr "$1" <<<"$output")" "$2"
}

range() {
  echo "capacity_range:={\"required_bytes\": $(($1 * MIB)), \"limit_bytes\": $((${2:-0} * MIB))}"
}

# These take the volume, and then fields that replace the usual ones.
create() {
  csi CreateVolume "name=$1" "volume_capabilities:=[$CAPABILITY]" "$(range 32)" \
    'parameters:={"fsType": "ext4"}' "${@:2}"
}

stage() {
  csi NodeStageVolume "volume_id=$1" "staging_target_path=$STAGING" \
    "volume_capability:=$CAPABILITY" "${@:2}"
}

publish() {
  csi NodePublishVolume "volume_id=$1" "staging_target_path=$STAGING" "target_path=$TARGET" \
    "volume_capability:=$CAPABILITY" "${@:2}"
}

unpublish() {
  csi NodeUnpublishVolume "volume_id=$1" "target_path=$TARGET" "${@:2}"
}

unstage() {
  csi NodeUnstageVolume "volume_id=$1" "staging_target_path=$STAGING" "${@:2}"
}

stats() {
  csi NodeGetVolumeStats "volume_id=$1" "volume_path=$TARGET" "${@:2}"
}

remove() {
  unpublish "$1"
  unstage "$1"
  csi DeleteVolume "volume_id=$1"
}
