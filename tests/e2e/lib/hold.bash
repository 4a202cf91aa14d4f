# shellcheck shell=bash
# What the tests and the benchmark of held writers share. A volume is mounted at $SANDBOX/CLAIM.

# shellcheck source=tests/e2e/lib/faults.bash
source "$(dirname "${BASH_SOURCE[0]}")/faults.bash"
# shellcheck source=tests/e2e/lib/autogrow.bash
source "$(dirname "${BASH_SOURCE[0]}")/autogrow.bash"

kernel_holds() {
  printf '%s\n' 6.14 "$(uname -r)" | sort --check=quiet --version-sort
}

# make_held CLAIM FILESYSTEM LIMIT: the smallest volume.
make_held() {
  make_class "$2" "fsType=$2"
  orlop create "$1" --class "$2" --size 1Mi --limit "$3" --hold on --mount "$SANDBOX/$1"
}

# claim_metric NAME CLAIM: of autogrow's.
claim_metric() {
  metric "orlop_autogrow_$1{.*persistentvolumeclaim=\"$2\"}"
}

# volume_mib CLAIM: its size, once it has stopped growing.
volume_mib() {
  looked_again
  await usage_of "$1" '.growth != "growing"'
  usage_of "$1" '.bytes / 1048576 | ceil'
}

# usage_of CLAIM JQ-FILTER
usage_of() {
  api /orlop/v1/usage | jq -e --arg name "$1" '.items[] | select(.claim == $name) | '"$2"
}

# is_tight CLAIM DATA-MIB
is_tight() {
  local size
  size=$(volume_mib "$1")
  echo "$1 has $size MiB for $2 MiB of data"
  ((size <= $2 * 13 / 10 + 256))
}

# eight_writers FOLDER MIB: that much in all.
eight_writers() {
  seq 8 | xargs -P 8 -I {} fill bytes "$1/file{}" "$(($2 / 8))Mi" >/dev/null
}

# empty_files FOLDER COUNT: unlike `fill files`, it opens each, so the gate can see it.
empty_files() {
  seq "$2" | timeout 120 env -C "$1" xargs touch
}

# small_files FOLDER MIB: of 4 KiB each.
small_files() {
  head -c "$2M" /dev/zero | split --bytes 4096 --suffix-length 6 - "$1/"
}
