# shellcheck shell=bash
# An agent whose pools lie outside its state folder, and the things that can happen to both. Load
# it after common and faults.

# trust_start [ORLOPD-OPTION...]: the pools are $POOL for loop and $POOL-dir for dir.
trust_start() {
  : "${POOL:=$SANDBOX/pool}"
  mkdir -p "$POOL" "$POOL-dir" 2>/dev/null || true
  faulty_start --set "plugins.loop.pool_dir=$POOL" --set "plugins.dir.pool_dir=$POOL-dir" \
    --set health_interval=1s "$@"
}

# mounted NAME [CLASS [SIZE]]: a volume at $SANDBOX/NAME, with data. The classes are made if need be.
mounted() {
  local class=${2:-small}
  orlop get sc "$class" >/dev/null 2>&1 || case $class in
  small) make_class small fsType=ext4 ;;
  folder) make_class folder type=dir ;;
  thin) make_class thin thin=true ;;
  butter) make_class butter fsType=btrfs thin=true ;;
  esac
  orlop create "$1" --class "$class" --size "${3:-32Mi}" --mount "$SANDBOX/$1" >/dev/null
  write_data "$SANDBOX/$1" 1
}

volume_of() {
  field pvc "$1" .spec.volumeName
}

image_of() {
  echo "$POOL/$(volume_of "$1").img"
}

# state_save FOLDER: a backup of the stopped agent's state, with no volume's data.
state_save() {
  mkdir -p "$1"
  (cd "$STATE" && find volumes -maxdepth 2 -name record.json -exec cp --parents -t "$1" {} + &&
    cp -a --parents plugins/embedded "$1")
}

# state_restore FOLDER [records|database]: both, unless one is named.
state_restore() {
  if [[ ${2:-} != records ]]; then
    rm -rf "$STATE/plugins/embedded"
    cp -a "$1/plugins/embedded" "$STATE/plugins/"
  fi
  if [[ ${2:-} != database ]]; then
    rm -f "$STATE"/volumes/*/record.json
    [[ ! -e $1/volumes ]] || cp -a "$1/volumes" "$STATE/"
  fi
}

# lose_state: a new host, with only the pools.
lose_state() {
  reboot_host
  rm -rf "$STATE"
}

# hold FOLDER; let_go: keeps a mount busy, from the test's own shell.
hold() {
  exec 7<"$1"
}

let_go() {
  exec 7<&-
}

# health_is CLAIM REASON: "null" for a healthy one.
health_is() {
  progress_is "$1" .volume.health.reason "$2"
}

# is_unhealthy CLAIM REASON PART-OF-MESSAGE: every way of asking gives the same verdict.
is_unhealthy() {
  await health_is "$1" "$2"
  await not progress_is "$1" .state Ready
  [[ $(progress "$1" .volume.health.message) == *"$3"* ]] || progress_is "$1" .volume.health.message "$3"
  orlop get pvc "$1" | grep -qw "$2"
  orlop describe pvc "$1" | grep -q "Health: *$2"
  orlop top | grep "^$1 " | grep -qw "$2"
  orlop doctor | grep -i error | grep -q "default/$1: $2"
  not orlop doctor >/dev/null
  await has_event VolumeUnhealthy "$2"
  api /metrics | grep '^orlop_volume_healthy' | grep "persistentvolumeclaim=\"$1\"" | grep -q ' 0$'
}

# mend_by_remounting CLAIM
mend_by_remounting() {
  orlop unmount "$1"
  orlop mount "$1" "$SANDBOX/$1"
  progress_is "$1" .state Ready
  data_intact "$SANDBOX/$1"
}
