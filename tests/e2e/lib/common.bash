# shellcheck shell=bash
# What the bats files share. A file that needs more defines its own setup or teardown, and calls
# test_begin and test_end from them.

bats_require_minimum_version 1.5.0
# shellcheck source=tests/lab/sandbox.bash
source "$(dirname "${BASH_SOURCE[0]}")/../../lab/sandbox.bash"

# test_begin DISK-SIZE [MKFS...]
test_begin() {
  ((EUID == 0)) || skip "needs root"
  [[ -e /dev/loop-control ]] || skip "needs loop devices"
  sandbox_begin "$@"
}

test_end() {
  [[ -n ${BATS_TEST_COMPLETED:-} || ! -e ${LOG:-} ]] || tail -n 40 "$LOG"
  sandbox_end
}

setup() {
  test_begin 8G
}

teardown() {
  test_end
}

# says TEXT: the last "run" printed it.
says() {
  # shellcheck disable=SC2154 # bats sets it
  [[ $output == *"$1"* ]] || {
    printf 'expected: %s\nin: %s\n' "$1" "$output" >&2
    return 1
  }
}

# equals ACTUAL EXPECTED
equals() {
  [[ $1 == "$2" ]] || {
    printf 'expected: %s\nbut got:  %s\n' "$2" "$1" >&2
    return 1
  }
}

# field KIND NAME JQ-FILTER
field() {
  orlop get "$1" "$2" -o json | jq -r "$3"
}

# field_is KIND NAME JQ-FILTER VALUE
field_is() {
  equals "$(field "$1" "$2" "$3")" "$4"
}

# has_event REASON [PART-OF-MESSAGE]
has_event() {
  api /api/v1/events | jq -e --arg reason "$1" --arg part "${2:-}" \
    'any(.items[]; .reason == $reason and (.message | contains($part)))'
}

# make_class NAME KEY=VALUE...: an expandable class with these parameters.
make_class() {
  jq -n --arg name "$1" '{apiVersion: "storage.k8s.io/v1", kind: "StorageClass",
    metadata: {name: $name}, provisioner: "csi.orlop.io", allowVolumeExpansion: true,
    parameters: ($ARGS.positional | map(capture("(?<key>[^=]*)=(?<value>.*)")) | from_entries)}' \
    --args "${@:2}" | orlop apply -f - >/dev/null
}

# size_mib FOLDER: the size of its filesystem, as df shows it.
size_mib() {
  df --block-size=1M --output=size "$1" | tail -n 1 | tr -d ' '
}

# write_data FOLDER [MIB]; data_intact FOLDER: a random file, and whether the disk still has it.
write_data() {
  head -c "${2:-4}M" /dev/urandom >"$1/data"
  (cd "$1" && sha256sum data >data.sha256 && sync data data.sha256 .)
}

data_intact() {
  dd if="$1/data" iflag=nocache count=0 status=none
  (cd "$1" && sha256sum --check --quiet data.sha256)
}

# nothing_left: no volume has a mount, a device, storage or a record in the sandbox.
nothing_left() {
  equals "$(mounts_under "$SANDBOX")" "" &&
    equals "$(loops_under "$SANDBOX")" "" &&
    equals "$(find "$SANDBOX" -name 'pvc-*')" ""
}
