#!/usr/bin/env bats
# Ephemeral volumes of Jobs.
# shellcheck disable=SC2016 # the scripts are for the jobs' shells

load lib/common
load lib/jobs
load lib/snapshots

DB='{kind: "PersistentVolumeClaim", name: "db"}'
SNAPSHOT='{apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: "s"}'
# A script's ending that lets the test say when the pod goes on.
WAITS='echo >>$S/started; until test -e $S/go; do sleep 0.02; done'

start() {
  faulty_start --set plugins.jobs.retry_delay=50ms
}

setup() {
  test_begin 8G mkfs.xfs -q
  start
  orlop create db --size 300Mi --mount "$SANDBOX/db"
  echo first >"$SANDBOX/db/note"
}

teardown() {
  [[ -z ${SANDBOX:-} ]] || { mend && thaw_all; }
  jobs_end
}

# copy_of SOURCE [JQ-FILTER]: a filter for make_job that mounts a copy at /copy. The inner filter
# edits the claim's template.
copy_of() {
  echo 'pod.volumes += [{name: "copy", ephemeral: {volumeClaimTemplate: ({spec: {
      accessModes: ["ReadWriteOnce"], dataSource: '"$1"',
      resources: {requests: {storage: "300Mi"}}}} | '"${2:-.}"')}}]
    | main.volumeMounts += [{name: "copy", mountPath: "/copy"}]'
}

# claim_of_job JOB [JQ-FILTER]: makes the claim JOB-1-copy, owned by the Job.
claim_of_job() {
  claim "$1-1-copy" 300Mi '.metadata.ownerReferences = [{apiVersion: "batch/v1", kind: "Job",
    name: "'"$1"'", uid: "'"$(field job "$1" .metadata.uid)"'", controller: true}] | '"${2:-.}" |
    api /api/v1/namespaces/default/persistentvolumeclaims -H 'Content-Type: application/json' -d @-
}

claims_are() {
  equals "$(api /api/v1/persistentvolumeclaims | jq -r '[.items[].metadata.name] | join(" ")')" "$1"
}

# only_db_is_left: of the claims, the volumes, the images in the pool, and the devices.
only_db_is_left() {
  claims_are db && equals "$(orlop get pv -o name | wc -l)" 1 &&
    equals "$(find "$STATE" -name '*.img*' | wc -l)" 1 &&
    equals "$(loops_under "$SANDBOX" | wc -l)" 1
}

@test "a pod gets a copy of its own, which goes when it ends though its Job stays" {
  make_job j "$WAITS; cat /copy/note; echo changed >/copy/note" "$(copy_of "$DB" \
    '.metadata = {labels: {app: "x"}, annotations: {"orlop.io/grow-limit": "1Gi"}}')"
  await test -e "$SANDBOX/started"
  field_is pvc j-1-copy '.metadata | [.labels.app, .annotations["orlop.io/grow-limit"],
    .annotations["orlop.io/snapshot-schedule"], .ownerReferences[].uid] | join(" ")' \
    "x 1Gi none $(field job j .metadata.uid)"
  await eval 'orlop top pods | grep j-1-copy'
  echo second >"$SANDBOX/db/note"
  touch "$SANDBOX/go"
  job_ends j Complete
  logs_are j first
  equals "$(<"$SANDBOX/db/note")" second
  await only_db_is_left
  equals "$(api /api/v1/events | jq '[.items[] | select(.type == "Warning") | .message]')" '[]'
}

@test "each retry gets a fresh copy, and parallel pods get empty volumes of their own" {
  make_job j "cat /copy/note; echo spoilt >/copy/note; test -e \$S/go || { $WAITS; false; }" \
    "$(copy_of "$DB") | .backoffLimit = 1"
  await test -e "$SANDBOX/started"
  echo second >"$SANDBOX/db/note"
  touch "$SANDBOX/go"
  job_ends j Complete
  logs_are j $'first\nsecond'

  make_job many 'mkdir /copy/mine' "$(copy_of null) | .completions = 5 | .parallelism = 5"
  job_ends many Complete
  await only_db_is_left
}

@test "a source that has outgrown the template is copied at its own size" {
  orlop grow db 400Mi
  make_job clone 'cat /copy/note' "$(copy_of "$DB")"
  job_ends clone Complete
  logs_are clone first

  # This claim is made before its snapshot, whose size is not known until then.
  make_job restore 'cat /copy/note' \
    "$(copy_of "$SNAPSHOT" '.spec |= (.dataSourceRef = .dataSource | del(.dataSource))')"
  await field_is pvc restore-1-copy .spec.resources.requests.storage 300Mi
  orlop snapshot db s
  job_ends restore Complete
  logs_are restore first
}

@test "another's claim of that name is neither used nor deleted, even if the Job owns it" {
  make_job j 'cat /copy/note' "$(copy_of "$DB") | .suspend = true"
  claim_of_job j
  patch_job j '{"spec":{"suspend":false}}'
  await waits_for j "another claim has that name"
  patch_job j '{"spec":{"suspend":true}}'
  await field_is job j .status.active null
  patch_job j '{"spec":{"suspend":false}}'
  await field_is job j .status.active 1
  field_is pvc j-1-copy .metadata.deletionTimestamp null
  logs_are j ""

  orlop delete pvc j-1-copy
  job_ends j Complete
  logs_are j first
}

@test "why a claim cannot be made shows on the Job, which goes on once that is mended" {
  fault snapshot_cut.before no_space
  make_job j 'cat /copy/note' "$(copy_of "$DB" '.spec.storageClassName = "later"')"
  await has_event FailedBinding 'j-1-copy cannot be made: there is no storage class "later"'
  make_class later fsType=xfs
  await has_event ProvisioningFailed
  await waits_for j "$(api /api/v1/events |
    jq -r 'first(.items[] | select(.reason == "ProvisioningFailed")).message')"
  run orlop get jobs
  says FailedBinding
  mend
  job_ends j Complete

  make_cronjob nightly '{"schedule": "@yearly"}' true "$(copy_of "${DB/db/gone}")"
  await eval 'orlop get cronjobs | grep "MissingClaim.*gone"'
}

@test "no copy is left when the Job is suspended or deleted, before or after its pod has started" {
  make_job j "$WAITS" "$(copy_of "$DB")"
  await test -e "$SANDBOX/started"
  patch_job j '{"spec":{"suspend":true}}'
  await only_db_is_left
  patch_job j '{"spec":{"suspend":false}}'
  await lines_in "$SANDBOX/started" 2
  claims_are "db j-2-copy"
  orlop delete job j
  await only_db_is_left

  local restores
  restores=$(calls restore)
  fault restore.before hang
  make_job suspended true "$(copy_of "$DB")"
  await called restore $((restores + 1))
  make_job deleted true "$(copy_of "$DB")"
  await claims_are "db deleted-1-copy suspended-1-copy"
  patch_job suspended '{"spec":{"suspend":true}}'
  orlop delete job deleted
  await claims_are db
  mend
  await only_db_is_left
}

@test "no copy is left when the agent is killed during the copy, the run and the deletion" {
  fault restore.after hang
  make_job j "cat /copy/note; $WAITS" "$(copy_of "$DB")"
  await called restore 1
  agent_kill
  mend
  start
  await test -e "$SANDBOX/started"
  agent_kill
  start
  field_is pvc j-1-copy .metadata.deletionTimestamp null
  agent_kill
  touch "$SANDBOX/go"
  await no_supervisors
  fault destroy.before final
  start
  await called destroy 1
  agent_kill
  mend
  start
  job_ends j Complete
  logs_are j first
  await only_db_is_left

  # As if it had been killed between recording the Job's end and deleting the claim.
  agent_stop
  faulty_start --set plugins.jobs.enabled=false
  claim_of_job j ".metadata.labels[\"orlop.io/pod-uid\"] = \"$(field job j .metadata.uid)-1\""
  agent_kill
  start
  await only_db_is_left
}

@test "a copy that a user takes over stays, and one that its class retains is reported" {
  make_job taken "$WAITS" "$(copy_of "$DB")"
  make_job retained "$WAITS" "$(copy_of "$DB")"
  await lines_in "$SANDBOX/started" 2
  patch_claim taken-1-copy '{"metadata":{"ownerReferences":null}}'
  orlop set retained-1-copy --reclaim retain
  touch "$SANDBOX/go"
  job_ends taken Complete
  await has_event VolumeRetained retained-1-copy
  orlop delete job taken
  await claims_are "db taken-1-copy"
}

@test "a template cannot mount its claim on the host, even if it was stored unchecked" {
  local filter
  filter=$(copy_of "$DB" '.metadata.annotations["orlop.io/mount-path"] = "\($sandbox)/host"')
  run ! make_job j true "$filter"
  says "remove orlop.io/mount-path"
  agent_stop
  faulty_start --set plugins.jobs.enabled=false
  make_job j true "$filter"
  agent_stop
  start
  job_ends j "Failed TemplateRefused"
  only_db_is_left
}
