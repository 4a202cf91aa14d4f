#!/usr/bin/env bats
# The shape that docs/architecture.md promises: who may include, name and link what.

load lib/common

LIBRARY=(core/{base,config,plugin,objects,node,claims,stats,agent,client,http})

setup() {
  cd "$ORLOP_SOURCE" || return
}

teardown() {
  :
}

# includes_only FOLDER [OTHER...]: its files include those of no other folder of the tree.
includes_only() {
  local IFS='|'
  [[ -d $1 ]] && equals "$(grep -rHE --include='*.[ch]' '^#include ("[^"]*/|<(support|orlop/store))' "$1" |
    grep -vE "#include [\"<](${*:2})[/.]")" ""
}

@test "the core's includes point one way" {
  local below=(support base)
  includes_only core/base "${below[@]}"
  includes_only core/config "${below[@]}" config
  below+=(config plugin)
  includes_only core/plugin "${below[@]}" orlop/store
  includes_only core/objects "${below[@]}" objects
  includes_only core/node "${below[@]}" node
  below+=(objects node)
  includes_only core/claims "${below[@]}" claims
  includes_only core/stats "${below[@]}" stats
  below+=(claims stats agent client http)
  includes_only core/agent "${below[@]}"
  includes_only core/client "${below[@]}"
  includes_only core/http "${below[@]}"
  includes_only core/programs/orlopd nothing
  includes_only core/programs/orlop support config plugin programs/orlop
  includes_only core/programs/orlop-plugin support base plugin kit
}

@test "a plugin includes only the public headers, sdk/support and its own" {
  local folder allowed
  includes_only sdk/support support
  includes_only sdk/kit support base config plugin
  for folder in plugins/{volume,filesystem,stats,schedule,service,store}/*/; do
    folder=${folder%/}
    allowed=(support)
    [[ $folder != plugins/store/* ]] || allowed+=(orlop/store)
    [[ $folder != plugins/service/jobs ]] || allowed+=('\.\./\w+')
    includes_only "$folder" "${allowed[@]}"
  done
}

@test "the core and the plugins include nothing of each other" {
  run -1 grep -rnE '#include ["<].*\.\./' core sdk/support --include='*.[ch]'
  run -1 grep -rnE '#include ["<](\.\./)*(core|plugins)/' core plugins sdk/support --include='*.[ch]'
  # Nor could they: outside the tests, no compiler is told of the other's folder.
  jq -e --arg in "$ORLOP_SOURCE" 'map(.command as $command | select($command | contains("/test_") | not) |
    .file | ltrimstr($in) |
    select((startswith("/plugins/") and ($command | contains("-I\($in)/core"))) or
      (startswith("/core/") and ($command | contains("-I\($in)/plugins"))))) == []' \
    "$ORLOP_BUILD/compile_commands.json"
}

@test "the core and its programs name no service, nor what one adds" {
  local services
  services=$(basename -a plugins/service/*/ | grep -vxE 'csi|summary' | paste -sd '|')
  run -1 grep -rnE --include='*.[ch]' \
    "\"($services)\"|autogrow|[Cc]ron[Jj]ob|KIND_JOB|grow(Limit|Step|Threshold)|orlop.io/grow|/stats/summary|plugins\.(cron|calendar)" core
}

@test "the library names no backend, and links no backend's library" {
  local names
  names=$(basename -a plugins/{volume,filesystem,stats,schedule,store}/*/ | grep -vx block | paste -sd '|')
  run -1 grep -rnE --include='*.c' "\"($names|ext[234])\"" "${LIBRARY[@]}"
  equals "$(readelf -d "$ORLOP_BUILD/lib/liborlop.so" | sed -En 's/.*NEEDED.*\[lib(\w+).*/\1/p' |
    grep -vxE 'c|m|dl|rt|pthread|gcc_s|atomic|\w+san' | sort | xargs)" \
    "blkid config event_core event_extra jansson mount"
}
