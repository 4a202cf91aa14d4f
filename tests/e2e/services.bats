#!/usr/bin/env bats
# What a service adds through the public API, and what is left when its plugin is taken away.

load lib/common
load lib/seeds

setup_file() {
  seeds_build
}

setup() {
  test_begin 2G
  sdk_use
}

start_with_seeds() {
  agent_start --set "plugin_dirs=$SEEDS:$SHIPPED" "$@"
}

# install_without PLUGIN...: puts first on the PATH a copy of the installation that lacks them.
install_without() {
  local copy=$BATS_TEST_TMPDIR/less name
  cp -a "$PREFIX" "$copy"
  for name in "$@"; do
    rm "$copy/${SHIPPED#"$PREFIX"}/$name.so"
  done
  PREFIX=$copy sdk_use
}

@test "a service adds a kind, with a command, columns and a section of describe" {
  start_with_seeds
  the_command_and_the_kind_work
  # shellcheck source=etc/completion.bash
  source "$ORLOP_SOURCE/etc/completion.bash"
  COMP_WORDS=(orlop describe se) COMP_CWORD=2 && _orlop
  equals "${COMPREPLY[*]}" seed
  COMP_WORDS=(orlop describe seed '') COMP_CWORD=3 && _orlop
  equals "${COMPREPLY[*]}" site
  run -0 orlop plugin info "$SEEDS/seeds.so"
  says "kind        Seed of example.com/v1"
  says "seedLimit (size)"
}

@test "a service adds a class parameter, and fills claims from its kind" {
  start_with_seeds
  the_parameter_and_the_source_work
  run -1 orlop apply -f - < <(seeded_claim other page | sed 's/example.com/example.org/')
  says 'no plugin fills a claim from a Seed of the apiGroup "example.org"'
  run -1 orlop apply -f - < <(seeded_claim other page | sed 's/name: page/&, namespace: theirs/')
  says "must be in the claim's own namespace"
}

@test "a claim with a source gets no volume that was not filled for it" {
  start_with_seeds
  make_class seeded fsType=ext4 seedLimit=10
  orlop seed page index.html=hello
  orlop create old --class seeded --size 32Mi
  orlop set old --reclaim retain
  volume=$(field pvc old .spec.volumeName)
  orlop delete pvc old
  api "/api/v1/persistentvolumes/$volume" -X PATCH -d '{"spec": {"claimRef": null}}'
  await field_is pv "$volume" .status.phase Available
  run -1 orlop apply -f - < <(seeded_claim web page && echo "  volumeName: $volume")
  says "only a new volume is filled from a dataSource"
  seeded_claim web page | orlop apply -f -
  equals "$(seeded_file web index.html)" hello
  field_is pv "$volume" .status.phase Available

  # Half filled, it is no orphan while its claim waits, and afterwards one that is known for that.
  orlop seed half a=one b=much-more-than-ten-bytes
  seeded_claim book half | orlop apply -f - --no-wait
  await has_event ProvisioningFailed "cannot be filled from half"
  run -0 orlop recover --dry-run
  [[ $output != *book* ]]
  orlop delete pvc book
  await eval 'orlop recover --dry-run 2>&1 | grep "book was being filled from its dataSource"'
}

@test "a claim from a restored database does not have its volume filled again" {
  start_with_seeds
  make_class seeded fsType=ext4
  seeded_claim web page | orlop apply -f - --no-wait
  await has_event ProvisioningFailed "there is no such Seed"
  agent_stop
  cp -a "$STATE/plugins/embedded" "$SANDBOX/backup"
  start_with_seeds
  orlop seed page index.html=first
  await field_is pvc web .status.phase Bound
  orlop mount web "$SANDBOX/web"
  printf mine >"$SANDBOX/web/index.html"
  orlop unmount web
  agent_stop
  rm -r "$STATE/plugins/embedded"
  mv "$SANDBOX/backup" "$STATE/plugins/embedded"
  start_with_seeds
  orlop seed page index.html=first
  await field_is pvc web .status.phase Bound
  equals "$(seeded_file web index.html)" mine
}

@test "a service adds an annotation, its option, and a reason that a claim waits" {
  start_with_seeds
  run -1 orlop create data --size 300Mi --in-review perhaps
  says "example.com/in-review"
  orlop create data --size 300Mi --in-review true --no-wait
  await eval 'orlop describe pvc data | grep "Reviewing: waiting for its files to be reviewed"'
  run -0 orlop set data --in-review false
  says "example.com/in-review is false"
  run -0 orlop describe pvc data
  says "Ready: not mounted"
}

@test "a watch with a filter keeps only what passes, and hides nothing from others" {
  start_with_seeds --set node_name=here
  make_class seeded fsType=ext4
  seed_manifest far '{node: there, files: {a: b}}' | orlop apply -f -
  seeded_claim data far | orlop apply -f - --no-wait
  await has_event ProvisioningFailed "there is no such Seed for this node"
  run -0 orlop get seed far
  seed_manifest far '{node: here, files: {a: b}}' | orlop apply -f -
  await field_is pvc data .status.phase Bound
}

@test "without its plugin a command is gone, and what it stored waits for its return" {
  start_with_seeds
  make_class grows growLimit=1Gi seedLimit=1Ki
  orlop seed site index.html=hello
  orlop create data --class grows --size 300Mi --limit 640Mi --mount "$SANDBOX/data"
  write_data "$SANDBOX/data"
  orlop apply -f - <<'END'
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "0 3 1 1 *"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
    containers: [{name: main, image: host, command: [echo, it ran]}]}}}}
END
  orlop run nightly
  agent_stop

  install_without autogrow cronjob jobs mounts summary
  for _ in without-an-agent with-one; do
    run -0 orlop help
    says "grow  "
    run -1 grep -E '^  (mount|unmount|run|suspend|resume|logs|top|stats|seed) ' <<<"$output"
    run -2 orlop create more --size 1Gi --limit 2Gi
    says "there is no option --limit"
    run -2 orlop get cronjobs
    says '"cronjobs" is not a kind'
    orlop schedule '0 3 * * *' --dst kubernetes
    [[ -n $AGENT_PID ]] || agent_start
  done
  run -0 orlop get pvc -o wide
  [[ $output != *LIMIT* && $output != *MOUNT* ]]
  run -1 make_class another growLimit=1Gi orlop.io/handle=x
  says 'unknown parameter "growLimit"'
  orlop grow data 400Mi --no-wait
  await field_is pvc data .status.capacity.storage 400Mi
  # A lost record is made again from its volume, whose parameters nobody declares now.
  agent_stop
  rm "$STATE"/volumes/*/record.json
  agent_start
  await eval 'orlop describe pvc data | grep "On this node"'
  agent_stop

  sdk_use
  start_with_seeds
  field_is seed site '.spec.files["index.html"]' hello
  equals "$(orlop logs nightly)" "it ran"
  run -0 orlop get pvc data -o wide
  [[ $output =~ 640Mi\ +$SANDBOX/data ]]
  await data_intact "$SANDBOX/data"
}

@test "a service that is turned off keeps its kinds and parameters" {
  agent_start --set plugins.autogrow.enabled=false --set plugins.cronjob.enabled=false
  make_class grows fsType=ext4 growLimit=1Gi
  orlop create data --class grows --size 32Mi --limit 64Mi
  orlop get cronjobs

  # Nothing is reported as done that no service did.
  orlop mount data "$SANDBOX/data"
  agent_stop
  agent_start --set plugins.mounts.enabled=false
  run -1 orlop mount data "$SANDBOX/data" --read-only --timeout 1s
  run -1 orlop unmount data --timeout 1s
  mountpoint "$SANDBOX/data"
}

@test "a plugin that is turned off and declares nothing is not loaded" {
  mkdir "$BATS_TEST_TMPDIR/off"
  echo 'void abort(void); __attribute__((constructor)) static void end(void) { abort(); }' |
    cc -x c -shared -fPIC -o "$BATS_TEST_TMPDIR/off/bad.so" -
  orlopd -c /dev/null --check-config --set "plugin_dirs=$BATS_TEST_TMPDIR/off:$SHIPPED" \
    --set plugins.bad.enabled=false
}

@test "a plugin whose kind takes another's name is left out, and one that others own is not run" {
  local source
  source=$(dirname "$(find "$PREFIX" -name seeds.c)")
  mkdir "$BATS_TEST_TMPDIR/clash"
  sed 's/\.plural = "seeds"/.plural = "pods"/' "$source/seeds.c" >"$BATS_TEST_TMPDIR/seeds.c"
  sdk_compile "$BATS_TEST_TMPDIR/seeds.c" "$BATS_TEST_TMPDIR/clash/seeds.so" -I "$source" \
    "$source/commands.c" -Wl,--no-as-needed -ljansson
  run -1 orlopd -c /dev/null --check-config --set "plugin_dirs=$BATS_TEST_TMPDIR/clash:$SHIPPED"
  says '"pods" names the kind Pod of v1 already'

  cp -r "$SEEDS" "$BATS_TEST_TMPDIR/theirs"
  chown -R 65534 "$BATS_TEST_TMPDIR/theirs"
  agent_start --set "plugin_dirs=$BATS_TEST_TMPDIR/theirs:$SHIPPED"
  run -2 orlop seed site a=b
  says "belongs to another user"
}
