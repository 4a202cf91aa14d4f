#!/usr/bin/env bats
# The writers here wait for the volume, so that no test depends on the machine's speed.
# tests/bench/autogrow has those that do not.

load lib/common
load lib/autogrow

setup() {
  test_begin 3G
  DATA=$SANDBOX/data
}

@test "a filling volume grows to its limit, warns once, and goes on when the limit is raised" {
  agent_start
  claim_json data 320Mi standard orlop.io/grow-limit=500Mi "orlop.io/mount-path=$DATA" \
    >"$SANDBOX/claim.json"
  orlop apply -f "$SANDBOX/claim.json"
  # One allocation is no rate, and this one stays under the threshold.
  leave_free "$DATA" 30
  looked_again
  field_is pvc data .spec.resources.requests.storage 320Mi

  write_data "$DATA"
  await keep_filling "$DATA" field_is pvc data .status.capacity.storage 500Mi
  await has_event AutoGrow "to 500Mi, its limit"
  leave_free "$DATA" 5
  await has_event GrowthLimitReached "its limit is 500Mi"
  metric_is 'orlop_autogrow_blocked{.*reason="limit"}' 1
  run -0 orlop top
  says "500Mi (reached)"
  run -0 orlop doctor
  says "claim default/data needs to grow"

  # Crossing the threshold again at the same size is the same trouble.
  rm "$DATA"/filler.*
  await metric_is 'orlop_autogrow_blocked{.*reason="limit"}' 0
  leave_free "$DATA" 5
  await metric_is 'orlop_autogrow_blocked{.*reason="limit"}' 1
  equals "$(event_count GrowthLimitReached)" 1

  orlop apply -f "$SANDBOX/claim.json"
  field_is pvc data .spec.resources.requests.storage 500Mi
  orlop set data --limit 540Mi
  await field_is pvc data .status.capacity.storage 540Mi
  data_intact "$DATA"
}

@test "the fill rate grows a volume that is far from its threshold" {
  agent_start --set plugins.autogrow.horizon=1h
  make_class quick type=loop fsType=btrfs growLimit=600Mi growThreshold=99%
  orlop create data --class quick --size 512Mi --mount "$DATA"
  # With an hour to look ahead, the rate is remembered long enough on any machine.
  for file in {1..4}; do
    fill bytes "$DATA/$file" 45Mi
    looked_again
  done
  await field_is pvc data .status.capacity.storage 600Mi
  await has_event AutoGrow "it would be full in"
  fill check "$DATA/1" 45Mi
}

@test "a guess leaves most of a short pool to a volume that needs it" {
  agent_start --set plugins.autogrow.horizon=1h
  make_class quick type=loop fsType=btrfs growLimit=100Gi growThreshold=99%
  orlop create other --size 1500Mi --limit 100Gi --step 200Mi --mount "$SANDBOX/other"
  orlop create data --class quick --size 512Mi --mount "$DATA"
  for file in {1..4}; do
    fill bytes "$DATA/$file" 45Mi
    looked_again
  done
  await has_event AutoGrow "to leave room in the pool for others"
  await claim_is_settled data
  leave_free "$SANDBOX/other" 15
  await has_event AutoGrow "from 1500Mi to 1700Mi"
}

@test "low inodes grow a volume whose bytes are free" {
  agent_start
  make_class few type=loop fsType=xfs "mkfsOptions=-i maxpct=1" growLimit=1Gi
  orlop create data --class few --size 320Mi --mount "$DATA"
  inodes=$(stat -f -c %c "$DATA")
  fill files "$DATA" $((inodes * 9 / 10))
  await has_event AutoGrow inodes
  more_inodes() { (($(stat -f -c %c "$DATA") > inodes)); }
  await more_inodes
}

@test "at the pool's end it takes what is left, warns once, and resumes" {
  agent_start
  make_class big type=loop growLimit=100Gi growStep=50Gi
  orlop create other --size 320Mi
  orlop create data --class big --size 320Mi --mount "$DATA"
  leave_free "$DATA" 10
  await has_event AutoGrow "all that the pool has left"
  await claim_is_settled data
  first=$(size_mib "$DATA")
  ((first > 1000))

  leave_free "$DATA" 2
  await has_event GrowthPoolExhausted "pool loop"
  metric_is 'orlop_autogrow_blocked{.*reason="pool"}' 1
  looked_again
  equals "$(event_count GrowthPoolExhausted)" 1

  orlop delete pvc other
  has_grown() { (($(size_mib "$DATA") > first + 250)); }
  await has_grown
}

@test "of two volumes that ask for the same room, the loser still gets what comes free" {
  agent_start
  make_class big type=loop growLimit=100Gi growStep=50Gi
  orlop create other --size 320Mi
  for claim in one two; do
    orlop create $claim --class big --size 320Mi --mount "$SANDBOX/$claim"
  done
  kill -STOP "$AGENT_PID"
  leave_free "$SANDBOX/one" 10 && leave_free "$SANDBOX/two" 10 || true
  kill -CONT "$AGENT_PID"
  await has_event GrowthPoolExhausted

  agent_kill
  agent_start
  orlop delete pvc other
  for claim in one two; do
    await not field_is pvc $claim .status.capacity.storage 320Mi
    await claim_is_settled $claim
  done

  # A user's request is not the agent's to lower, but it says that this is in the way.
  api /api/v1/namespaces/default/persistentvolumeclaims/one -X PATCH \
    -H 'Content-Type: application/merge-patch+json' \
    -d '{"spec": {"resources": {"requests": {"storage": "90Gi"}}}}' >/dev/null
  leave_free "$SANDBOX/one" 5
  await has_event GrowthRefused "its request for 90Gi cannot be met"
  field_is pvc one .spec.resources.requests.storage 90Gi
}

@test "pvc-autoresizer's annotations keep their meaning" {
  agent_start
  api /apis/storage.k8s.io/v1/storageclasses/standard -X PATCH \
    -H 'Content-Type: application/merge-patch+json' \
    -d '{"metadata": {"annotations": {"resize.topolvm.io/enabled": "true"}}}'
  claim_json data 320Mi standard resize.topolvm.io/storage_limit=5Gi \
    resize.topolvm.io/threshold=40% "orlop.io/mount-path=$DATA" | orlop apply -f -
  leave_free "$DATA" 45
  looked_again
  field_is pvc data .spec.resources.requests.storage 320Mi
  leave_free "$DATA" 35
  await field_is pvc data .status.capacity.storage 1Gi
}

@test "a bad setting is refused, or is an event if it got past the agent" {
  agent_start
  run -1 make_class bad type=loop growThreshold=10%
  says "for 10% free, write 90%"
  make_class capped type=loop growLimit=1Gi
  run -1 orlop create data --class capped --size 320Mi --limit 2Gi
  says "above the class's growLimit of 1Gi"
  run -1 orlop apply -f <(claim_json data 320Mi standard orlop.io/grow-limit=100Mi)
  says "below the size 320Mi"
  claim_json data 320Mi capped orlop.io/grow-step=1GB >"$SANDBOX/claim.json"
  run -1 orlop apply -f "$SANDBOX/claim.json"
  says "did you mean 1Gi?"

  agent_stop
  agent_start --set plugins.autogrow.enabled=false
  orlop apply -f "$SANDBOX/claim.json"
  run -1 orlop top
  says "needs the autogrow plugin"
  agent_stop
  agent_start
  await has_event InvalidGrowthPolicy "orlop.io/grow-step"
  metric_is 'orlop_autogrow_invalid_policy{.*}' 1
  # The old fault blocks no other change, and the class's limit protects the volume meanwhile.
  orlop mount data "$DATA"
  leave_free "$DATA" 15
  await field_is pvc data .status.capacity.storage 368Mi
  await has_event AutoGrow "from 320Mi to 368Mi: only"
  equals "$(event_count InvalidGrowthPolicy)" 1
}

@test "a write wakes a sleeping volume, and a sleeping volume can be unmounted" {
  agent_start
  orlop create data --size 320Mi --limit 1Gi --mount "$DATA"
  orlop create other --size 320Mi --limit 1Gi --mount "$SANDBOX/other"
  await metric_is 'orlop_autogrow_limit_bytes{.*"other"}' 1073741824
  looked_again
  [[ $(orlop doctor) != *"fanotify is refused"* ]] || skip "needs fanotify"
  await metric_is orlop_autogrow_sleeping_volumes 2
  # Only a notification ends the sleep, so the count shows that one came.
  woken() { truncate -s +1 "$DATA/file" && metric_is orlop_autogrow_sleeping_volumes 1; }
  await woken
  orlop delete pvc other data
  await nothing_left
}

@test "without notifications, sampling alone sees a writer that uses a mapping" {
  agent_start --set plugins.autogrow.notice_writes=false
  orlop create data --size 320Mi --limit 400Mi --mount "$DATA"
  fill mapped "$DATA/file" 200Mi
  await has_event AutoGrow
  await claim_is_settled data
  fill check "$DATA/file" 200Mi
  metric_is orlop_autogrow_sleeping_volumes 0
}

@test "a claim follows its enlarged disk, and does not follow a pool" {
  agent_start --set plugins.autogrow.follow_interval=100ms
  truncate -s 320M "$SANDBOX/image"
  disk=$(losetup --find --show "$SANDBOX/image")
  orlop create disk --device "$disk" --format --mount "$DATA"
  orlop create pooled --size 320Mi
  for claim in pooled disk; do
    api "/api/v1/namespaces/default/persistentvolumeclaims/$claim" -X PATCH \
      -H 'Content-Type: application/merge-patch+json' \
      -d '{"metadata": {"annotations": {"orlop.io/follow-disk": "true"}}}' >/dev/null
  done
  write_data "$DATA"
  truncate -s 600M "$SANDBOX/image"
  losetup --set-capacity "$disk"
  await field_is pvc disk .status.capacity.storage 600Mi
  await has_event AutoGrow "its disk was enlarged"
  data_intact "$DATA"
  field_is pvc pooled .spec.resources.requests.storage 320Mi
}

@test "top shows what df shows, in plain text when piped and live on a terminal" {
  agent_start
  run -0 orlop top
  says "No volume is mounted"
  orlop create data --size 320Mi --mount "$DATA"
  orlop -n shop create orders --size 320Mi --limit 2Gi --mount "$SANDBOX/orders"
  leave_free "$DATA" 50

  run -0 orlop top
  [[ ${lines[0]} =~ ^NAME\ +SIZE\ +USED\ +USAGE\ +INODES\ +RATE\ +FULL\ IN\ +LIMIT$ ]]
  [[ ${lines[1]} =~ ^data\ +320Mi\ .*\#{5}\.{5}\ +$(df --output=pcent "$DATA" | tail -n 1) ]]
  equals "${#lines[@]}" 2
  run -0 orlop top volumes -A
  [[ ${lines[2]} =~ ^shop\ +orders\ .*\ 2Gi$ ]]
  equals "$(orlop top -o json | jq '.items[0].availableBytes')" \
    "$(df -B1 --output=avail "$DATA" | tail -n 1 | tr -d ' ')"

  fill bytes "$DATA/more" 20Mi
  orlop top -o json | jq -e '.items[0] | .bytesPerSecond > 0 and .secondsToFull != null'
  run -2 orlop top volums
  says "did you mean volumes?"

  TERM=xterm script -qfc "orlop top --interval 100ms" "$SANDBOX/screen" </dev/null >/dev/null 3>&- &
  redrawn() { (($(grep -c $'\033\\[H.*NAME' "$SANDBOX/screen") >= 2)); }
  await redrawn
  # It ends when the agent does.
  agent_stop
  wait $! || true
}
