#!/usr/bin/env bats
# orlop export and orlop import on a host.
# shellcheck disable=SC2030,SC2031 # each test has its own background job

# shellcheck source=tests/e2e/lib/transfer.bash
source "$BATS_TEST_DIRNAME/lib/transfer.bash"

setup() {
  test_begin 4G mkfs.xfs -q
  faulty_start
  make_class small fsType=ext4
  STREAM=$SANDBOX/db.tar
}

teardown() {
  [[ -z ${job:-} ]] || { kill -KILL "$job" && wait "$job"; } 2>/dev/null || true
  test_end
}

# small_db [MIB-OF-DATA]: the claim "db".
small_db() {
  orlop create db --class small --size 64Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db" "${1:-2}"
}

# refused TEXT: importing $STREAM fails so, and leaves nothing.
refused() {
  run -1 orlop import new -f "$STREAM" --mount "$SANDBOX/new"
  says "$1"
  only_volumes "${2:-0}"
  [[ ! -e $SANDBOX/new ]]
}

# handmade JQ-FILTER [TAR-ARGUMENT...]: writes $STREAM with GNU tar, as the manual describes it, from
# the files in $SANDBOX/parts.
handmade() {
  local parts=$SANDBOX/parts bytes
  mkdir -p "$parts/data"
  jq -n '{version: 1, dataBytes: 4096, claim: {spec: {storageClassName: "small",
    resources: {requests: {storage: "32Mi"}}}}} | '"$1" >"$parts/orlop.json"
  printf '%053d\n' 0 >"$parts/orlop.xxh128"
  tar -C "$parts" --format pax --blocking-factor 1 --absolute-names -cf "$STREAM" \
    orlop.json "${@:2}" orlop.xxh128
  bytes=$(($(stat -c %s "$STREAM") - 1536))
  printf '%s %020d\n' "$(head -c "$bytes" "$STREAM" | xxh128sum | cut -c -32)" "$bytes" |
    dd of="$STREAM" seek="$bytes" oflag=seek_bytes conv=notrunc status=none
}

# stalled_import NAME OPTION...: an import of $STREAM that has its first MiB. end_import gives the rest.
stalled_import() {
  [[ -e $SANDBOX_ROOT/input ]] || mkfifo "$SANDBOX_ROOT/input"
  orlop import "$@" -f "$SANDBOX_ROOT/input" >"$SANDBOX_ROOT/import" 2>&1 3>&- &
  job=$!
  exec {input}>"$SANDBOX_ROOT/input"
  head -c 1M "$STREAM" >&"$input"
  await compgen -G "$STATE/plugins/transfer/*/target/data"
}

end_import() {
  tail -c +$((MIB + 1)) "$STREAM" >&"$input"
  exec {input}>&-
  wait "$job"
}

# stalled_export: an export of "db" whose reader has stopped after the first bytes.
stalled_export() {
  mkfifo "$SANDBOX_ROOT/pipe"
  exec {pipe}<>"$SANDBOX_ROOT/pipe"
  orlop export db "$@" >"$SANDBOX_ROOT/pipe" 3>&- {pipe}>&- &
  job=$!
  timeout 60 dd bs=512 count=1 status=none <&"$pipe" >"$STREAM"
}

@test "every kind of file comes back whole, on every filesystem and in a folder" {
  make_class butter fsType=btrfs
  make_class folder type=dir
  orlop create db --size 320Mi --mount "$SANDBOX/db"
  odd_files "$SANDBOX/db"
  fingerprint "$SANDBOX/db" >"$SANDBOX/files"
  local from=db class
  for class in small butter folder standard; do
    orlop export "$from" | orlop import "$class" --class "$class" --mount "$SANDBOX/$class"
    same_files "$SANDBOX/$class" "$SANDBOX/files"
    from=$class
  done
  only_volumes 5
  equals "$(orlop get vs -o name 2>/dev/null)$(ls "$STATE/plugins/loop/pool/.snapshots")" ""
}

@test "the manual's commands check a stream, and get its files back with GNU tar alone" {
  small_db
  odd_files "$SANDBOX/db"
  # GNU tar does not unescape a space in an attribute's name.
  setfattr -x 'user.a b=%41' "$SANDBOX/db/three"
  setfacl -x u:4000000000,g:4000000000 "$SANDBOX"/db/{,three}
  fingerprint "$SANDBOX/db" >"$SANDBOX/files"
  run -0 orlop export db -o "$STREAM"
  says "db exported to $STREAM: 1.1Mi of data"
  equals "$(stat -c %a "$STREAM")" 600
  at_least $((2 * MIB)) "$(stat -c %s "$STREAM")"
  sed -n '/^## Without orlop/,/^## [^W]/s/^    //p' "$ORLOP_SOURCE/docs/backup.md" >"$SANDBOX/script"
  run -0 env -C "$SANDBOX" bash -e script
  says 'stdin: OK'
  same_files "$SANDBOX/data" "$SANDBOX/files"
}

@test "the claim's settings travel, and its mount does not" {
  claim db 64Mi '.spec += {storageClassName: "small", accessModes: ["ReadWriteOncePod"]}
    | .metadata += {labels: {app: "shop"}, annotations: {"example.com/owner": "billing",
      "orlop.io/mount-path": "'"$SANDBOX/db"'", "orlop.io/mount-mode": "0700"}}' | orlop apply -f -
  orlop set db --limit 1Gi --protect on --reclaim retain --snapshots @daily
  chmod 751 "$SANDBOX/db"
  orlop export db -o "$STREAM"
  not grep -a "$SANDBOX" "$STREAM"
  orlop -n other import copy <"$STREAM"
  equals "$(orlop -n other get pvc copy -o json | jq -c '[.metadata.labels.app, .spec.storageClassName,
    .spec.accessModes[], .status.capacity.storage, (.metadata.annotations | with_entries(select(.key |
    test("orlop|example"))) | to_entries | sort_by(.key) | map(.value))]')" \
    '["shop","small","ReadWriteOncePod","64Mi",["billing","1Gi","true","@daily"]]'
  equals "$(orlop get pv -o json | jq -c '[.items[].spec.persistentVolumeReclaimPolicy]')" '["Retain","Retain"]'
  orlop -n other mount copy "$SANDBOX/copy"
  equals "$(stat -c %a "$SANDBOX/copy")" 751
  has_event Imported
}

@test "an export is of one instant, while the volume is written to and grows" {
  orlop create db --size 320Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db" 8
  echo before >"$SANDBOX/db/who"
  stalled_export
  echo after >"$SANDBOX/db/who"
  orlop grow db 400Mi
  exec {rest}<"$SANDBOX_ROOT/pipe" {pipe}>&-
  cat <&"$rest" >>"$STREAM"
  wait "$job"
  orlop import copy -f "$STREAM" --mount "$SANDBOX/copy"
  data_intact "$SANDBOX/copy"
  equals "$(<"$SANDBOX/copy/who")" before
}

@test "a snapshot is exported, also once its claim and class are gone; and compressed streams are read" {
  small_db
  orlop snapshot db first
  rm "$SANDBOX/db/data"
  orlop delete pvc db
  orlop delete sc small
  orlop export snapshot/first | gzip -1 >"$STREAM"
  run -0 orlop import db -f "$STREAM" --mount "$SANDBOX/db"
  says 'there is no class small here'
  data_intact "$SANDBOX/db"
  run -1 orlop export vs/second
  says 'not found'
}

@test "a raw volume's stream has only its data, and comes back as a raw volume" {
  make_class sparse thin=true
  claim db 128Mi '.spec += {storageClassName: "sparse", volumeMode: "Block"}' | orlop apply -f -
  orlop mount db "$SANDBOX/db"
  local mib
  for mib in 0 70 127; do
    dd if=/dev/urandom of="$SANDBOX/db" bs=1M seek="$mib" count=1 conv=fsync status=none
  done
  orlop export db -o /dev/stdout >"$STREAM"
  at_least $((4 * MIB)) "$(stat -c %s "$STREAM")"
  orlop import copy -f "$STREAM" --mount "$SANDBOX/copy"
  cmp "$SANDBOX/db" "$SANDBOX/copy"
  tar -C "$SANDBOX" -xf "$STREAM" data.img
  cmp "$SANDBOX/db" "$SANDBOX/data.img"
  rm "$SANDBOX/data.img"
  run -1 orlop import less -f "$STREAM" --size 64Mi
  says 'a raw volume cannot be made smaller'
  orlop create files --class small --size 32Mi --mount "$SANDBOX/files"
  run -1 orlop import files -f "$STREAM" --replace
  says 'only one of the two volumes is raw'
  make_class folder type=dir
  run -1 orlop import other -f "$STREAM" --class folder
  says 'cannot serve volumeMode Block'
  claim blank 8Mi '.spec.volumeMode = "Block"' | orlop apply -f -
  orlop export blank | orlop import blank-copy
  only_volumes 5
}

@test "a copy that is only read needs no room of its own" {
  orlop create db --size 2500Mi --mount "$SANDBOX/db"
  write_data "$SANDBOX/db"
  run -1 orlop create clone --from-claim db
  run -0 orlop export db -o "$STREAM"
  [[ $output != *'in place'* ]]
}

@test "with no snapshots, a volume that is mounted nowhere is read in place, and kept from others" {
  new_disk outside 64M
  orlop create db --device "$DISK" --format --fs-type ext4 --mount "$SANDBOX/db"
  write_data "$SANDBOX/db" 8
  run -1 orlop export db -o "$STREAM"
  says "db is in use at $SANDBOX/db, and no copy of it can be made"
  says 'orlop unmount db'
  equals "$(find "$SANDBOX" -maxdepth 1 -name 'db.tar*')" ""
  orlop unmount db
  orlop export db | orlop import copy --class small --mount "$SANDBOX/copy"
  data_intact "$SANDBOX/copy"
  stalled_export --no-snapshot
  run -1 orlop mount db "$SANDBOX/db"
  says 'another consumer has the volume to itself'
  kill "$job"
  await data_intact "$SANDBOX/db"
}

@test "a stream that is cut or damaged anywhere is refused, and leaves nothing" {
  small_db 1
  orlop export db -o "$SANDBOX/whole"
  orlop delete pvc db
  local size at
  size=$(stat -c %s "$SANDBOX/whole")
  for at in 700 1700 3100 500000 $((size - 2560)) $((size - 1530)) $((size - 1024)) $((size - 1)); do
    head -c "$at" "$SANDBOX/whole" >"$STREAM"
    refused 'the stream is cut short'
  done
  for at in 1200 1540 2100 500000 $((size - 1530)) $((size - 1400)) $((size - 1)); do
    cp "$SANDBOX/whole" "$STREAM"
    printf '\x81\x7e' | dd of="$STREAM" bs=1 seek="$at" conv=notrunc status=none
    refused 'the stream is damaged'
  done
  cat "$SANDBOX/whole" "$SANDBOX/whole" >"$STREAM"
  refused 'something follows its end'
  gzip <"$SANDBOX/whole" | head -c 600000 >"$STREAM"
  refused 'cannot read the stream'
  : >"$STREAM"
  refused 'the stream is empty'
}

@test "a newer or foreign stream is refused; one that is made by the manual is not" {
  handmade '.version = 2' data
  refused 'a newer orlop wrote this stream, in format 2'
  tar -C "$SANDBOX/parts" -cf "$STREAM" data
  refused 'this is not what orlop export writes'
  echo 'some text' >"$STREAM"
  refused 'this is not what orlop export writes'
  handmade '.claim = 7' data
  refused 'storage'
  handmade '.claim.metadata.annotations["orlop.io/grow-limit"] = "lots"' data
  refused 'grow-limit'
  handmade '.claim.spec.resources.requests.storage = "1Pi"' data
  refused 'free, and the volume needs 1Pi'
  echo text >"$SANDBOX/parts/data/file"
  handmade . data
  orlop import new -f "$STREAM" --mount "$SANDBOX/new"
  equals "$(<"$SANDBOX/new/file")" text
}

@test "no entry writes outside the new volume, and nothing in a stream chooses a path" {
  local parts=$SANDBOX/parts safe=$SANDBOX/safe name
  mkdir -p "$parts/data" "$safe"
  echo mine >"$safe/file"
  echo theirs >"$parts/data/file"
  for name in "$safe/file" "data/../../../../../../../../../..$safe/file" ../file other/file; do
    handmade . --transform "s|^data/file|$name|" data
    refused 'orlop: '
  done
  ln -s "$safe" "$parts/data/link"
  handmade . --no-recursion --transform 's|^data/file|data/link/file|' data data/link data/file
  refused 'symlink'
  ln "$parts/data/file" "$parts/data/second"
  for name in "$safe/file" data/link/file "data/../../../../../../../../../..$safe/file"; do
    handmade . --no-recursion --transform "s|^data/file|$name|RSh" data data/link data/file data/second
    refused 'orlop: '
  done
  equals "$(stat -c %h "$safe/file") $(cat "$safe"/*)" '1 mine'

  handmade '.claim.metadata.annotations["orlop.io/mount-path"] = "'"$SANDBOX/chosen"'"
    | .claim.spec += {volumeName: "other", dataSource: {kind: "PersistentVolumeClaim", name: "x"}}' data
  orlop import new -f "$STREAM"
  [[ ! -e $SANDBOX/chosen ]]
  field_is pvc new '[.metadata.annotations["orlop.io/mount-path"], .spec.dataSource] | tojson' '[null,null]'
}

@test "data that does not fit is refused before it is read, or gets more room if no size was given" {
  small_db 40
  orlop export db -o "$STREAM"
  run -1 orlop import less -f "$STREAM" --size 32Mi
  says '40Mi of data do not fit into a volume of 32Mi'
  only_volumes 1
  orlop import less -f "$STREAM" --size "$(grep -oP 'give --size \K\w+' <<<"$output")"
  mkdir -p "$SANDBOX/parts" && cp -a "$SANDBOX/db" "$SANDBOX/parts/data"
  handmade '.dataBytes = 42000000' data
  run -0 orlop import more -f "$STREAM" --mount "$SANDBOX/more"
  says 'its data needs more than 32Mi here'
  data_intact "$SANDBOX/more"
  handmade . data
  refused 'give a larger --size' 3
}

@test "an ACL that the new filesystem cannot hold is not dropped in silence" {
  orlop create db --size 320Mi --mount "$SANDBOX/db"
  mkdir "$SANDBOX/db/shared"
  setfacl -m "$(seq -s, -f 'u:%g:r' 1000 1800)" "$SANDBOX/db/shared"
  orlop export db -o "$STREAM"
  run -1 orlop import new -f "$STREAM" --class small
  says 'cannot set the ACL of ./shared'
  run -1 orlop move db --class small
  says 'choose a class with xfs'
  only_volumes 1
}

@test "an export or import that is killed leaves nothing, and neither holds up a growth" {
  small_db 8
  orlop create other --size 320Mi --mount "$SANDBOX/other"
  stalled_export
  orlop grow other 360Mi
  kill -KILL "$job"
  await only_volumes 2

  orlop export db -o "$STREAM"
  stalled_import new
  orlop grow other 400Mi
  run -1 orlop import new -f "$STREAM"
  says 'another import or move is making that claim'
  kill -TERM "$job"
  await only_volumes 2
}

@test "a failed export leaves an earlier file as it was, and no stream that would pass" {
  small_db 8
  small_disk "$SANDBOX/tiny" 6M mkfs.ext4 -q
  echo earlier >"$SANDBOX/tiny/db.tar"
  ln -s tiny/db.tar "$SANDBOX/latest"
  local name
  for name in tiny/db.tar latest; do
    run -1 orlop export db -o "$SANDBOX/$name"
    says 'No space left on device'
    equals "$(cat "$SANDBOX"/tiny/db*)" earlier
  done
  run -1 orlop export db -o "$(findmnt -no SOURCE "$SANDBOX/tiny")"
  says 'busy'
  run -1 bash -c 'set -o pipefail; orlop export db | head -c 1 >/dev/null'
  says 'the reader of the stream has stopped'
  only_volumes 1
}

@test "an import takes a claim's place only when it is told to, and the old data is retained" {
  small_db
  orlop export db -o "$STREAM"
  echo later >"$SANDBOX/db/later"
  local old
  old=$(field pvc db .spec.volumeName)
  run -1 orlop import db -f "$STREAM"
  says 'the claim db exists already'
  run -1 orlop import db -f "$STREAM" --replace 4<"$SANDBOX/db/later"
  says 'it is held by'
  orlop set db --protect on
  run -1 orlop import db -f "$STREAM" --replace
  says 'is protected'
  orlop set db --protect off
  run -1 orlop import db -f "$STREAM" --replace --mount "$SANDBOX_ROOT/faults"
  says 'is not empty'
  run -0 orlop import db -f "$STREAM" --replace
  says "retained in the PersistentVolume $old"
  data_intact "$SANDBOX/db"
  [[ ! -e $SANDBOX/db/later ]]
  orlop create former --volume "$old" --mount "$SANDBOX/former"
  equals "$(<"$SANDBOX/former/later")" later
}

@test "a claim that is bound or protected while its replacement is read loses nothing" {
  small_db
  orlop export db -o "$STREAM"
  stalled_import db --replace
  orlop set db --protect on
  not end_import
  grep 'is protected' "$SANDBOX_ROOT/import"

  fault create.before transient
  orlop create late --class small --size 64Mi --no-wait
  fault create.before transient "$(field pvc late .metadata.uid)"
  stalled_import late --replace
  mend
  await field_is pvc late .status.phase Bound
  end_import
  grep 'former data is retained' "$SANDBOX_ROOT/import"
  only_volumes 3
}

@test "a terminal gets no stream, but it gets the progress" {
  small_db 8
  run -2 script -qec 'orlop export db' /dev/null
  says 'the stream is not for a terminal'
  run -2 script -qec 'orlop import new' /dev/null
  says 'does not come from a terminal'
  # The reader goes on slowly until a rate has been shown.
  cat >"$SANDBOX/slowly" <<END
orlop export db | { until grep -q left "$SANDBOX/screen"; do head -c 64K; sleep 0.05; done; cat; } >/dev/null
END
  TERM=xterm timeout 60 script -qfec "bash $SANDBOX/slowly" "$SANDBOX/screen" >/dev/null
  grep -E 'exporting: [0-9.]+[KM]i of 8Mi, [0-9.]+[KM]i/s, [0-9]+s left' "$SANDBOX/screen"
}
