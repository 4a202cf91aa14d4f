#!/usr/bin/env bats
# What a Job finds at the host mount of a claim that it does not list.
# shellcheck disable=SC2016 # the scripts are for the jobs' shells

load lib/common
load lib/jobs

setup() {
  test_begin 2G
  agent_start
  make_class small fsType=ext4
  orlop create data --size 32Mi --class small --mount "$SANDBOX/srv/data"
  mkdir "$SANDBOX/srv/data/sub" "$SANDBOX/backup"
  echo kept | tee "$SANDBOX/srv/data/file" "$SANDBOX/srv/data/sub/file" >"$SANDBOX/backup/file"
}

teardown() {
  [[ -z ${FUSE_HIDDEN:-} ]] || umount /dev/fuse
  jobs_end
}

# is_caught JOB...
is_caught() {
  local job
  for job; do
    job_ends "$job" "it looked into $SANDBOX/srv/data, where the claim default/data is not mounted"
    says "add the claim to volumes and volumeMounts"
  done
}

@test "a Job that looks into a hidden host mount fails, by whatever way, and goes no further" {
  [[ -c /dev/fuse ]] || skip "needs FUSE"
  ln -s "$SANDBOX/srv/data" "$SANDBOX/backup/link"
  make_job direct 'tar -C $S/srv/data -c . | gzip >/dev/null; rm $S/backup/file'
  make_job one-file 'cat $S/srv/data/file | gzip >/dev/null'
  make_job parent 'find $S/srv || true'
  make_job link 'ls $S/backup/link/ || true' 'pod.securityContext.runAsUser = 4321'
  make_job host-path 'ls /mnt/link/ || true' 'pod.volumes = [{name: "h", hostPath: {path: ($sandbox + "/backup")}}]
    | main.volumeMounts = [{name: "h", mountPath: "/mnt"}]'
  make_job elsewhere 'ls $S/srv/data || true' 'claim("data"; $sandbox + "/srv/new")'
  make_job inside 'ls || true' 'main.workingDir = $sandbox + "/srv/data"'
  make_job program true 'main.command = [$sandbox + "/srv/data/file"] | pod.restartPolicy = "OnFailure"'
  is_caught direct one-file parent link host-path elsewhere inside program
  equals "$(<"$SANDBOX/backup/file")" kept

  mkdir "$SANDBOX/alias"
  mount --bind "$SANDBOX/srv/data/sub" "$SANDBOX/alias"
  make_job alias 'ls $S/alias || true'
  job_ends alias "it looked into $SANDBOX/alias, where a volume is not mounted"
}

@test "a Job that stays out of a hidden host mount, or brings its own volume there, succeeds" {
  make_job around 'ls -l $S/srv; df >/dev/null || true; find $S/srv -xdev; sync -f $S; find $S/state/volumes'
  make_job same 'grep kept $S/srv/data/file' 'claim("data"; $sandbox + "/srv/data")'
  make_job below 'grep kept $S/srv/data/sub/file' \
    'claim("data"; $sandbox + "/srv/data/sub") | main.volumeMounts[0].subPath = "sub"'
  job_ends around Complete
  job_ends same Complete
  job_ends below Complete
}

@test "a hostPath does not pass off a claim that the host has not mounted as empty" {
  orlop unmount data
  agent_stop
  agent_start --set plugins.mounts.enabled=false
  mkdir -p "$SANDBOX/srv/data"
  api /api/v1/namespaces/default/persistentvolumeclaims/data -X PATCH \
    -H 'Content-Type: application/merge-patch+json' \
    -d "{\"metadata\": {\"annotations\": {\"orlop.io/mount-path\": \"$SANDBOX/srv/data\"}}}"
  make_job early 'find /mnt || true' 'pod.volumes = [{name: "h", hostPath: {path: ($sandbox + "/srv")}}]
    | main.volumeMounts = [{name: "h", mountPath: "/mnt"}]'
  is_caught early
}

@test "without FUSE, a Job that has listed a hidden host mount fails at its end" {
  if [[ -e /dev/fuse ]]; then
    mount --bind /dev/null /dev/fuse
    FUSE_HIDDEN=1
  fi
  make_job lister 'tar -C $S/srv -c . >/dev/null'
  make_job around 'ls -l $S/srv'
  is_caught lister
  job_ends around Complete
}
