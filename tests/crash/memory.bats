#!/usr/bin/env bats
# The agent with allocations that fail, at places drawn from MEMORY_SEED. It may refuse, give up or
# crash, but the next agent must find all as it was. Each test goes on for MEMORY_ROUNDS rounds.

load lib

setup() {
  test_begin 1G
  RANDOM=${MEMORY_SEED:-1}
  agent_start
  make_class small fsType=ext4
  make_class plain type=dir
  orlop create disk --class small --size 16Mi --mount "$SANDBOX/disk"
  orlop create folder --class plain --size 8Mi --mount "$SANDBOX/folder"
  write_data "$SANDBOX/disk" 1
  write_data "$SANDBOX/folder" 1
  orlop apply -f - <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
provisioner: csi.orlop.io
metadata:
  name: owned
  ownerReferences:
    - {apiVersion: storage.k8s.io/v1, kind: StorageClass, name: small, uid: $(field sc small .metadata.uid)}
END
  KEPT=("$STATE"/volumes/*/record.json)
  agent_stop
  agent_start
  await all_mounted
  BEFORE=$(everything)
  agent_stop
}

all_mounted() {
  is_settled disk && is_settled folder && data_intact "$SANDBOX/disk" && data_intact "$SANDBOX/folder"
}

# What no round may change: the objects and the records.
everything() {
  orlop get sc,pv,pvc -o json |
    jq -S '.items[] | select((.spec.claimRef // .metadata).name | startswith("new-") | not) |
      del(.metadata.resourceVersion, .metadata.labels)'
  jq -S . "${KEPT[@]}"
  find "$STATE" -name '*.damaged'
}

# starved_launch FIRST TIMES
starved_launch() {
  FAIL_ALLOC_AT=$1 FAIL_ALLOC_TIMES=$2 FAIL_ALLOC_COUNT=$SANDBOX_ROOT/count \
    LD_PRELOAD=$ORLOP_BUILD/tests/bin/fail-alloc.so agent_launch
}

allocations() {
  od -An -tu8 "$SANDBOX_ROOT/count"
}

# briefly COMMAND...: whether it works within a moment, in which a starved agent may do its harm.
briefly() {
  local tries
  for ((tries = 0; tries < 25; tries++)); do
    kill -0 "$AGENT_PID" 2>/dev/null || return
    ! "$@" >/dev/null 2>&1 || return 0
    sleep 0.02
  done
  return 1
}

start_up() {
  briefly api /readyz --max-time 1 && briefly api /orlop/v1/volumes --max-time 1
}

operate() {
  start_up || return
  local kind
  for kind in "persistentvolumes/$(basename "$(dirname "${KEPT[0]}")")" \
    namespaces/default/persistentvolumeclaims/{disk,folder}; do
    api "/api/v1/$kind" --max-time 1 -X PATCH -H 'Content-Type: application/merge-patch+json' \
      -d "{\"metadata\": {\"labels\": {\"round\": \"$1\"}}}" || true
  done
  timeout 2 orlop create "new-$1" --class plain --size 1Mi --mount "$SANDBOX/new-$1" &&
    timeout 2 orlop grow "new-$1" 2Mi &&
    timeout 2 orlop delete pvc "new-$1"
}

# rounds ROUNDS ACTION FIRST LAST: the action, with allocations failing from one in that range.
rounds() {
  local round at times
  for ((round = 1; round <= ${MEMORY_ROUNDS:-$1}; round++)); do
    at=$(($3 + (RANDOM << 15 | RANDOM) % ($4 - $3))) times=$((RANDOM % 4 ? 1 : 50))
    echo "round $round: $times from allocation $at"
    starved_launch "$at" "$times"
    "$2" "$round" >/dev/null 2>&1 || true
    agent_kill
    # Its users must not have noticed either.
    data_intact "$SANDBOX/disk"
    data_intact "$SANDBOX/folder"
    agent_start
    await all_mounted
    diff <(echo "$BEFORE") <(everything)
    not grep -i damaged "$LOG"
    [[ $2 != operate ]] || await ask delete "new-$round"
    agent_kill
  done
}

# measure ACTION: how many allocations it takes from the start.
measure() {
  starved_launch 0 0
  await agent_is_up
  "$1" 0 >/dev/null
  allocations
  agent_stop
}

@test "a start that lacks memory harms nothing" {
  rounds 30 start_up 1 "$(measure start_up)"
}

@test "operations that lack memory harm nothing" {
  rounds 15 operate "$(measure start_up)" "$(measure operate)"
}
