# shellcheck shell=bash disable=SC2154 # bats sets $output and $lines
# The example service "seeds", built as a vendor would, and what holds for it on either store. Load
# it after common.

# shellcheck source=tests/e2e/lib/sdk.bash
source "$(dirname "${BASH_SOURCE[0]}")/sdk.bash"

# For setup_file. Sets SEEDS to the plugin's folder, and SHIPPED to that of the installed plugins.
seeds_build() {
  sdk_install "$BATS_FILE_TMPDIR/root"
  local source flags
  source=$(dirname "$(find "$BATS_FILE_TMPDIR/root" -name seeds.c)")
  SHIPPED=$(dirname "$(find "$BATS_FILE_TMPDIR/root" -name loop.so)")
  export SHIPPED SEEDS=$BATS_FILE_TMPDIR/plugins
  mkdir "$SEEDS"
  read -ra flags < <(pkg-config --cflags --libs jansson)
  sdk_compile "$source/seeds.c" "$SEEDS/seeds.so" "$source/commands.c" -Wl,--no-as-needed "${flags[@]}"
}

# seeded_claim NAME SEED [CLASS]
seeded_claim() {
  cat <<END
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: $1}
spec:
  storageClassName: ${3:-seeded}
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 32Mi}}
  dataSourceRef: {apiGroup: example.com, kind: Seed, name: $2}
END
}

# seed_manifest NAME SPEC
seed_manifest() {
  printf -- '---\napiVersion: example.com/v1\nkind: Seed\nmetadata: {name: %s}\nspec: %s\n' "$@"
}

# The file in a claim's volume, read from its image.
seeded_file() {
  debugfs -R "cat $2" "$STATE/plugins/loop/pool/$(field pvc "$1" .spec.volumeName).img" 2>/dev/null
}

the_command_and_the_kind_work() {
  run -0 orlop help
  says "seed       Make a Seed"
  run -0 orlop help get
  grep -qE "^Kinds: .* seed\\b" <<<"$output"
  orlop seed site index.html=hello robots.txt=no
  run -0 orlop get seeds -o wide
  [[ ${lines[0]} =~ ^NAME\ +FILES\ +NODE\ +AGE$ && ${lines[1]} =~ ^site\ +2\ +\<any\> ]]
  run -0 orlop describe seed site
  says "File:               index.html, of 5 bytes"
  orlop get seed site -o yaml | orlop apply -f -

  run -1 orlop apply -f - < <(seed_manifest bad '{file: {a: b}}')
  says "<stdin>:5: spec.file: unknown field: did you mean files?"
  run -1 orlop apply -f - < <(seed_manifest bad '{node: a}')
  says "spec.files: Required value"
  orlop apply -f - < <(seed_manifest numbers '{files: {pin: 0012}}')
  field_is seed numbers .spec.files.pin 0012
  orlop delete seed numbers
  run -1 orlop get seed numbers
}

the_parameter_and_the_source_work() {
  run -1 make_class wrong seedLimit=lots
  says "the parameter seedLimit"
  make_class seeded fsType=ext4 seedLimit=10
  # The Seed comes after the claim in the file, and is written before it.
  { seeded_claim web page && seed_manifest page '{files: {index.html: hello}}'; } |
    orlop apply -f - --no-wait
  await field_is pvc web .status.phase Bound
  equals "$(seeded_file web index.html)" hello
  run -0 orlop describe pvc web
  says "Seeded from:        page"

  # A claim is not bound to a volume that could not be filled, and is once the cause has gone.
  orlop seed novel story=much-more-than-ten-bytes
  seeded_claim book novel | orlop apply -f - --no-wait
  await has_event ProvisioningFailed "cannot be filled from novel: it is over the class's seedLimit"
  field_is pvc book .status.phase Pending
  seed_manifest novel '{files: {story: short}}' | orlop apply -f -
  await field_is pvc book .status.phase Bound
  equals "$(seeded_file book story)" short
}
