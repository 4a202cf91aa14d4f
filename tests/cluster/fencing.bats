#!/usr/bin/env bats
# Taking a volume from a node that has not released it, and leaders that die.
#   FENCE_ROUNDS   how often the holder is paused and replaced (default 4)
#   CRASH_STRIDE   the leader is killed at every so many steps (default 9)
# lab: LAB_NODE=0 LAB_KCM=--pvclaimbinder-sync-period=1s

# shellcheck source=tests/cluster/lib/sharing.bash
source "$BATS_TEST_DIRNAME/lib/sharing.bash"

teardown() {
  local status=0
  [[ -z ${PAUSED:-} ]] || resume
  [[ -z ${WRITER:-} ]] || kill "$WRITER" 2>/dev/null || true
  sharing_end || status=1
  test_end && return "$status"
}

# pause NODE: its agent, and its connection to the array, with whatever write that is carrying.
pause() {
  use_node "$1"
  mapfile -t PAUSED < <(array_clients)
  PAUSED+=("$AGENT_PID")
  kill -STOP "${PAUSED[@]}"
}

resume() {
  kill -CONT "${PAUSED[@]}" 2>/dev/null || true
  PAUSED=()
}

# evict NODE: as an administrator does with a node that is lost.
evict() {
  out_of_service "$1"
  kube_delete "$PODS/data-$1"
}

# scribble FILE: until a write fails.
scribble() {
  local count=0
  while echo "old $((++count))" | dd of="$1" bs=4096 conv=sync,notrunc,nocreat oflag=direct status=none; do :; done
}

@test "a holder that is paused mid-write, replaced and resumed lands no later write" {
  begin --set lease_duration=2s
  local old=two new=one round before
  arrive data "$VOLUME" "$old"
  write_data "$SANDBOX/$old-$VOLUME" 1
  for ((round = 1; round <= ${FENCE_ROUNDS:-4}; round++)); do
    echo "round $round: from $old to $new" >&2
    head -c 4096 /dev/zero >"$SANDBOX/$old-$VOLUME/page"
    sync "$SANDBOX/$old-$VOLUME/page" "$SANDBOX/$old-$VOLUME"
    scribble "$SANDBOX/$old-$VOLUME/page" 2>/dev/null 3>&- &
    WRITER=$!
    await grep -aq old "$SANDBOX/$old-$VOLUME/page"
    pause "$old"
    evict "$old"
    arrive data "$VOLUME" "$new"
    data_intact "$SANDBOX/$new-$VOLUME"
    echo "new $round" | dd of="$SANDBOX/$new-$VOLUME/page" bs=4096 conv=sync,notrunc,fsync status=none
    # With the new holder frozen, any change to the disk is the old one's.
    fsfreeze --freeze "$SANDBOX/$new-$VOLUME"
    before=$(cksum <"$(array_file "$VOLUME")")

    resume
    await not kill -0 "$WRITER"
    WRITER=
    await not mountpoint -q "$SANDBOX/$old-$VOLUME"
    await unstage "$VOLUME" "$old"
    equals "$(cksum <"$(array_file "$VOLUME")")" "$before"
    fsfreeze --unfreeze "$SANDBOX/$new-$VOLUME"
    equals "$(array_holders "$VOLUME")" "$new"
    report_in_use "$old"
    in_service "$old"
    read -r old new <<<"$new $old"
  done
  has_cluster_event "$VOLUME" "was cut off"
}

@test "a pool that cannot fence refuses the move, until an administrator vouches" {
  begin
  array_fault no-fence
  arrive data "$VOLUME" two
  write_data "$SANDBOX/two-$VOLUME"
  agent_kill
  evict two
  make_pod data-one data one
  local path
  path=$(attachment "$VOLUME" two)
  await has_cluster_event data "kubectl annotate volumeattachment ${path##*/} orlop.io/in-use-"
  kube_has "$path" '.status.detachError.message | test("powered off")'
  equals "$(array_holders "$VOLUME")" two
  not stage "$VOLUME" one

  # Nor does it help to remove the object by force.
  kube_patch "$path" '{"metadata": {"finalizers": null}}'
  await has_cluster_event "$VOLUME" "kubectl annotate pv $VOLUME orlop.io/holder-"
  not is_attached "$VOLUME" one
  array_mend no-fence
  await is_attached "$VOLUME" one
  await stage "$VOLUME" one
  data_intact "$SANDBOX/one-$VOLUME"

  array_fault no-fence
  report_in_use one "$VOLUME"
  use_node one
  agent_stop
  start_node two
  array_release
  evict one
  path=$(attachment "$VOLUME" one)
  await kube_has "$path" .status.detachError
  kubectl annotate volumeattachment "${path##*/}" orlop.io/in-use-
  await is_detached "$VOLUME" one
}

@test "a node that is attached again while it is being cut off gets access that works" {
  begin
  local path
  path=$(attachment "$VOLUME" two)
  make_attachment "$VOLUME" two
  await is_attached "$VOLUME" two
  kube_patch "$path" '{"metadata": {"annotations": {"orlop.io/in-use": "true"}}}'
  array_fault no-fence
  kube_delete "$path"
  await kube_has "$path" .status.detachError
  kube_patch "$path" '{"metadata": {"finalizers": null}}'
  await has_cluster_event "$VOLUME" "orlop.io/holder-"
  array_fault hold-fence
  array_mend no-fence
  await grep -q "fence two held" "$ARRAY/requests"

  make_attachment "$VOLUME" two
  await kube_has "$path" .metadata.finalizers
  await test -e "$SANDBOX/two/volumes/$VOLUME/record.json"
  array_mend hold-fence
  await is_attached "$VOLUME" two
  await stage "$VOLUME" two
  write_data "$SANDBOX/two-$VOLUME" 1
}

@test "a node that comes back mounts nothing on its record, even with its Node deleted" {
  begin
  arrive data "$VOLUME" two
  write_data "$SANDBOX/two-$VOLUME"
  agent_kill
  # A restart alone changes nothing.
  start_node two
  write_data "$SANDBOX/two-$VOLUME"
  agent_kill
  use_node one
  agent_stop
  evict two
  await kube_has "$(attachment "$VOLUME" two)" .metadata.deletionTimestamp
  kube_delete /api/v1/nodes/two
  start_node one
  arrive data "$VOLUME" one
  data_intact "$SANDBOX/one-$VOLUME"

  sharing_node two
  start_node two
  await not mountpoint -q "$SANDBOX/two-$VOLUME"
  run -1 stage "$VOLUME" two
  says one
  equals "$(array_holders "$VOLUME")" one
  await unstage "$VOLUME" two
  await has_no_record two
}

@test "a dead leader's late publication keeps the volume from others, until that node is cut off" {
  begin --set lease_duration=2s
  array_fault hold-publish
  make_attachment "$VOLUME" three
  await grep -q "publish three held" "$ARRAY/requests"
  use_node "$(leader)"
  agent_kill
  kube_delete "$(attachment "$VOLUME" three)"
  await is_detached "$VOLUME" three
  array_mend hold-publish
  await grep -q "publish three 200" "$ARRAY/requests"

  make_attachment "$VOLUME" four
  await has_cluster_event data "published to three"
  kubectl annotate pv "$VOLUME" --overwrite orlop.io/holder=three
  await is_attached "$VOLUME" four
  equals "$(array_holders "$VOLUME")" four
}

# A volume's life, as far as the leader has to do with it.
live() {
  make_claim life array
  make_attachment "$VOLUME" three
  await is_attached "$VOLUME" three
  equals "$(array_disks)" "$VOLUME"
  equals "$(array_holders "$VOLUME")" three
  kube_patch "$CLAIMS/life" '{"spec": {"resources": {"requests": {"storage": "400Mi"}}}}'
  await kube_has "$VOLUMES/$VOLUME" '.spec.capacity.storage == "400Mi"'
  equals "$(array_disk "$VOLUME" .bytes)" $((400 << 20))
  kube_delete "$(attachment "$VOLUME" three)"
  await is_detached "$VOLUME" three
  equals "$(array_holders "$VOLUME")" ""
  remove life
  equals "$(array_disks)" ""
}

@test "the leader is killed at every step, and nothing is leaked or made twice" {
  local steps=$SANDBOX_ROOT/steps step kills=0
  for ((step = 1; ; step += ${CRASH_STRIDE:-9})); do
    rm -f "$steps.hit"
    : >"$steps"
    CRASH_AT=$steps CRASH_AT_SENDS=1 LD_PRELOAD=$ORLOP_BUILD/tests/bin/crash-at.so \
      launch_node one --set lease_duration=2s
    await api /readyz
    await is_leader one
    await has_no_record one
    start_node two --set lease_duration=2s
    flock "$steps" truncate -s "$step" "$steps"
    live
    flock "$steps" truncate -s 0 "$steps"
    use_node two
    agent_stop
    use_node one
    [[ -e $steps.hit ]] || break
    agent_kill
    ((++kills))
  done
  echo "# killed $kills times, in $step steps" >&3
  ((kills > 3))
}
