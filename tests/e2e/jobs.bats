#!/usr/bin/env bats
# shellcheck disable=SC2016 # the scripts are for the jobs' shells

load lib/common
load lib/jobs
load lib/limits

setup() {
  test_begin 8G
  agent_start --set plugins.jobs.retry_delay=50ms --set plugins.jobs.log_limit=64Ki \
    --set plugins.jobs.kept_logs=3 --set plugins.jobs.max_pods=4
}

teardown() {
  jobs_end
}

no_records() {
  equals "$(find "$STATE/plugins/jobs" -mindepth 2)" ""
}

no_mounts() {
  equals "$(mounts_under "$SANDBOX")" ""
}

small_claims() {
  local name
  make_class small fsType=ext4
  for name; do
    orlop create "$name" --size 32Mi --class small
  done
}

@test "a pod gets its command, environment, identity and init containers" {
  small_claims data
  make_job all '
    echo "$0 $1 $B $POD $PWD $(id -u):$(id -g) $(id -G) ${ORLOP_SOCKET:-clean}"
    cat /scratch/note >/dev/stderr
    touch made && stat -c %g made
    ls /proc/self/fd | wc -l' '
    claim("data"; "/orlop-test/data") | main.workingDir = "/orlop-test/data"
    | main.args = ["$(A)", "$$(A)"]
    | main.env += [{name: "A", value: "one"}, {name: "B", value: "$(A)-$(C)"},
                   {name: "POD", valueFrom: {fieldRef: {fieldPath: "metadata.name"}}}]
    | pod.securityContext = {runAsUser: 4321, runAsGroup: 4322, fsGroup: 4323}
    | pod.volumes += [{name: "scratch", emptyDir: {}}]
    | main.volumeMounts += [{name: "scratch", mountPath: "/scratch"}]
    | pod.initContainers = [{name: "first", image: "host", securityContext: {runAsUser: 0},
        command: ["sh", "-c", "id -u >/notes/note"],
        volumeMounts: [{name: "scratch", mountPath: "/notes"}]}]'
  job_ends all Complete
  equals "$(orlop logs all)" 'one $(A) one-$(C) all-1 /orlop-test/data 4321:4322 4322 4323 clean
0
4323
4'
  field_is job all '[.status.succeeded, .status.active, .status.completionTime != null] | join(" ")' "1  true"
  [[ ! -e /orlop-test && ! -e /notes ]]

  orlop delete job all
  orlop delete pvc data
  await nothing_left
  await no_records
}

@test "a pod's namespace holds its own volumes, leaves nothing on the host, and frees the others" {
  small_claims data other
  orlop mount data "$SANDBOX/data"
  orlop mount other "$SANDBOX/other"
  echo kept >"$SANDBOX/data/file"
  ln -s /etc "$SANDBOX/data/link"
  mkdir -p "$SANDBOX/host/sub"
  make_job view '
    cat $S/host/new/in/file
    touch $S/host/new/in/x 2>/dev/null && echo wrote to a read-only mount
    touch $S/host/lost 2>/dev/null && echo wrote a file that would be lost
    touch $S/host/part/y $S/host/sub/real
    until test -e $S/go; do sleep 0.02; done' '
    claim("data"; $sandbox + "/host/new/in") | main.volumeMounts[0].readOnly = true
    | main.volumeMounts += [{name: "data", mountPath: ($sandbox + "/host/part"), subPath: "a/b"}]'
  await test -e "$SANDBOX/host/sub/real"
  equals "$(ls "$SANDBOX/host")" sub
  [[ -e $SANDBOX/data/a/b/y ]]
  run -0 make_job blind "test ! -e $SANDBOX/data/file"
  says "$SANDBOX/data is an empty folder inside a job"
  job_ends blind "it looked into $SANDBOX/data"
  make_job sighted 'test -e /mnt/file' 'pod.volumes = [{name: "h", hostPath: {path: ($sandbox + "/data")}}]
    | main.volumeMounts = [{name: "h", mountPath: "/mnt"}]'
  job_ends sighted Complete
  orlop delete pvc other --timeout 30s
  equals "$(loops_under "$STATE" | wc -l)" 1

  orlop unmount data --timeout 30s
  make_job escape true 'claim("data"; "/mnt") | main.volumeMounts[0].subPath = "link"'
  job_ends escape "leads through a link"

  # A claim that is being deleted keeps its pod, and gets no new one.
  orlop delete pvc data --no-wait
  make_job late true 'claim("data"; "/mnt")'
  await has_event FailedScheduling "data is being deleted"
  touch "$SANDBOX/go"
  job_ends view Complete
  equals "$(orlop logs view)" kept
  await nothing_left
  await has_event FailedScheduling "data does not exist"
  orlop create data --size 32Mi --class small
  job_ends late Complete
}

@test "a pod cannot write where that would be lost or is forbidden, and its scratch space goes" {
  small_claims data
  orlop mount data "$SANDBOX/srv/data"
  touch "$SANDBOX/srv/data/seen"
  mkdir -m 1777 "$SANDBOX/shared"
  make_job writer '
    touch $S/shared/backup 2>/dev/null && echo wrote a file that would be lost
    touch /mnt/data/x 2>/dev/null && echo wrote below a read-only mount
    touch $S/shared/new/x /tmp/orlop-test.new
    ls /mnt/data' '
    pod.volumes = [{name: "srv", hostPath: {path: ($sandbox + "/srv")}},
                   (range(8) | {name: "disk\(.)", emptyDir: {}}, {name: "ram\(.)", emptyDir: {medium: "Memory"}})]
    | main.volumeMounts = [{name: "srv", mountPath: "/mnt", readOnly: true},
                           {name: "disk0", mountPath: ($sandbox + "/shared/new")},
                           {name: "disk1", mountPath: "/tmp/orlop-test"}]'
  job_ends writer Complete
  equals "$(orlop logs writer)$(find "$STATE/plugins/jobs/pods" -name 'disk*')" seen
}

@test "apply warns of a host mount that the same file brings" {
  job_spec "ls $SANDBOX/data" | jq --arg path "$SANDBOX/data" '
    {apiVersion: "v1", kind: "List", items: [
      {apiVersion: "batch/v1", kind: "Job", metadata: {name: "blind"}, spec: .},
      {apiVersion: "v1", kind: "PersistentVolumeClaim",
       metadata: {name: "data", annotations: {"orlop.io/mount-path": $path}},
       spec: {accessModes: ["ReadWriteOnce"], resources: {requests: {storage: "512Mi"}}}}]}' \
    >"$SANDBOX/both.json"
  run -0 orlop apply -f "$SANDBOX/both.json" --dry-run
  says "$SANDBOX/data is an empty folder inside a job"
}

@test "failures are retried up to the limit, and explained" {
  make_job never 'echo try; exit 3' '.backoffLimit = 4'
  make_job in-place 'echo try >>$S/tries; test $(wc -l <$S/tries) = 3' \
    '.backoffLimit = 2 | pod.restartPolicy = "OnFailure"'
  make_job hopeless 'echo try; false' '.backoffLimit = 1 | pod.restartPolicy = "OnFailure"'
  make_job missing true 'main.command = ["no such program"]'
  make_job init 'touch $S/ran' 'pod.initContainers = [{name: "first", image: "host", command: ["false"]}]'
  make_job slow 'trap "echo bye; exit 0" TERM; sh -c ": >$S/slow; exec sleep 600" & wait' 'pod.terminationGracePeriodSeconds = 30'
  await test -e "$SANDBOX/slow"
  patch_job slow '{"spec": {"activeDeadlineSeconds": 1}}'

  job_ends never "BackoffLimitExceeded: Job has reached the specified backoff limit: container main exited with status 3"
  field_is job never .status.failed 5
  job_ends in-place Complete
  job_ends hopeless BackoffLimitExceeded
  logs_are hopeless $'try\ntry'
  job_ends missing 'cannot run "no such program"'
  job_ends init "container first exited with status 1"
  [[ ! -e $SANDBOX/ran ]]
  job_ends slow DeadlineExceeded
  logs_are slow bye
  await logs_are never $'try\ntry\ntry'
}

@test "completions run in parallel, within max_pods; suspension and time to live" {
  make_job many '
    touch $S/running.$JOB_COMPLETION_INDEX
    until test -e $S/go; do sleep 0.02; done
    echo $JOB_COMPLETION_INDEX >>$S/done' '.completions = 6 | .parallelism = 3 | .completionMode = "Indexed"'
  await test -e "$SANDBOX/running.0" -a -e "$SANDBOX/running.1" -a -e "$SANDBOX/running.2"
  make_job fourth 'echo run >>$S/fourth; exec sleep 600'
  await test -e "$SANDBOX/fourth"
  make_job fifth 'touch $S/fifth' '.ttlSecondsAfterFinished = 0'
  await waits_for fifth max_pods
  [[ ! -e $SANDBOX/running.3 && ! -e $SANDBOX/fifth ]]

  patch_job fourth '{"spec": {"suspend": true}}'
  await test -e "$SANDBOX/fifth"
  await not orlop get job fifth
  patch_job fourth '{"spec": {"suspend": false}}'
  await lines_in "$SANDBOX/fourth" 2
  field_is job fourth .status.failed null

  touch "$SANDBOX/go"
  job_ends many Complete
  equals "$(sort "$SANDBOX/done" | xargs)" "0 1 2 3 4 5"
  field_is job many .status.completedIndexes 0-5
}

@test "a Job with many pods does not keep a later one waiting" {
  make_job holder 'touch $S/holding; exec sleep 600'
  await test -e "$SANDBOX/holding"
  make_job many '
    touch $S/running.$JOB_COMPLETION_INDEX
    until test -e $S/go.$JOB_COMPLETION_INDEX; do sleep 0.02; done' \
    '.completions = 100 | .parallelism = 100 | .completionMode = "Indexed"'
  await test -e "$SANDBOX/running.0" -a -e "$SANDBOX/running.1" -a -e "$SANDBOX/running.2"
  make_job late 'touch $S/late'
  await waits_for late max_pods
  # Of two places that come free, each Job gets one.
  touch "$SANDBOX/go.0"
  await test -e "$SANDBOX/late" -o -e "$SANDBOX/running.3"
  touch "$SANDBOX/go.1"
  await test -e "$SANDBOX/late"
}

@test "limits hold, and the whole process tree is ended" {
  limits_hold_and_the_whole_tree_ends
  make_job daemon 'sleep 600 & echo $! >$S/daemon'
  job_ends daemon Complete
  ended "$(<"$SANDBOX/daemon")"
}

@test "processes that have left their cgroup, as under su, are ended too" {
  # The agent's cgroups are the only other ones that this test may use.
  local leave='
    agent=$(grep -om1 "orlop-[0-9a-f]*" /proc/self/cgroup)
    for cgroup in $(find /sys/fs/cgroup -maxdepth 2 -name $agent); do
      test ! -d $cgroup/supervisors || cgroup=$cgroup/supervisors
      echo 0 >$cgroup/cgroup.procs
    done
    setsid sleep 100 & stray=$!'
  make_job stopped "$leave"'
    trap "echo bye >$S/bye; kill -KILL $stray; exit" TERM
    touch $S/ready
    wait' 'pod.terminationGracePeriodSeconds = 30'
  make_job careless "$leave"'; echo $stray >$S/stray'
  await test -e "$SANDBOX/ready"
  orlop delete job stopped
  job_ends careless Complete
  ended "$(<"$SANDBOX/stray")"
  await no_supervisors
  equals "$(<"$SANDBOX/bye")" bye
}

@test "a running job survives the agent, and its exit status and log are kept" {
  small_claims data
  local wait='echo start >>$S/$0; echo before; until test -e $S/$0.go; do sleep 0.02; done'
  make_job across "$wait; echo after | tee /mnt/file" 'claim("data"; "/mnt") | main.args = ["across"]'
  make_job alone "$wait; echo after; exit 7" 'claim("data"; "/mnt") | main.args = ["alone"]'
  make_job orphan 'echo $$$$ $PPID >$S/orphan; exec sleep 600'
  make_job overdue 'echo $$$$ >$S/overdue; exec sleep 600'
  await test -s "$SANDBOX/across" -a -s "$SANDBOX/alone" -a -s "$SANDBOX/orphan" -a -s "$SANDBOX/overdue"
  patch_job overdue '{"spec": {"activeDeadlineSeconds": 2}}'
  # By these replies the agent has passed the deadline on to the supervisor.
  logs_are overdue ""
  agent_kill

  touch "$SANDBOX/alone.go"
  read -r sleeper supervisor <"$SANDBOX/orphan"
  kill -KILL "$supervisor"
  await ended "$(<"$SANDBOX/overdue")"
  agent_start
  job_ends alone "exited with status 7"
  logs_are alone $'before\nafter'
  job_ends orphan "cut short"
  ended "$sleeper"
  job_ends overdue DeadlineExceeded

  agent_stop
  agent_start
  orlop logs -f across >"$SANDBOX/followed" 3>&- &
  local follower=$!
  await grep -q before "$SANDBOX/followed"
  touch "$SANDBOX/across.go"
  wait "$follower"
  equals "$(<"$SANDBOX/followed")" $'before\nafter'
  job_ends across Complete
  equals "$(cat "$SANDBOX/across" "$SANDBOX/alone")" $'start\nstart'
  await no_mounts
}

@test "a log keeps its end, within the limit, byte for byte" {
  make_job loud 'seq 200000; printf "\0\377end"'
  job_ends loud Complete
  orlop logs loud >"$SANDBOX/log" 2>"$SANDBOX/notes"
  grep -q "earlier output are not kept" "$SANDBOX/notes"
  local bytes
  bytes=$(stat -c %s "$SANDBOX/log")
  ((bytes >= 32768 && bytes <= 65536))
  equals "$(cat "$STATE"/plugins/jobs/pods/*/log-* | wc -c)" "$bytes"
  cmp "$SANDBOX/log" <({ seq 200000 && printf '\0\377end'; } | tail -c "$bytes")
}

@test "a container's command never runs on the host" {
  run -1 make_job image 'touch $S/ran' 'main.image = "postgres:17"'
  says 'write "image: host"'
  run -1 make_cronjob image '{"schedule": "@every 1s"}' 'touch $S/ran' 'main.image = "busybox"'
  says "spec.jobTemplate.spec.template.spec.containers[0].image"
  run -1 make_job sandboxed 'touch $S/ran' 'main.securityContext.readOnlyRootFilesystem = true'
  says readOnlyRootFilesystem
  make_job theirs 'touch $S/ran' '.managedBy = "example.com/runner"'

  agent_stop
  agent_start --set plugins.jobs.enabled=false
  make_job smuggled 'touch $S/ran' 'main.image = "busybox"'
  agent_stop
  agent_start
  job_ends smuggled 'Failed TemplateRefused: spec.template.spec.containers[0].image: "busybox"'
  field_is job theirs .status.startTime null
  [[ ! -e $SANDBOX/ran ]]
}

@test "a newer orlop's record is left as it is" {
  make_job once 'echo run >>$S/runs'
  job_ends once Complete
  agent_stop
  sed -i 's/"version":1/"version":2/' "$STATE"/plugins/jobs/pods/*/status.json
  agent_start
  run orlop plugin list
  says "written by a newer orlop"
  orlop delete job once
  grep -q '"version":2' "$STATE"/plugins/jobs/pods/*/status.json
}

# files_of FOLDER: all that a change of owner, mode or content would show in.
files_of() {
  find "$1" -printf '%P %m %U:%G %C@\n' | sort
}

@test "a read-only mount changes no file, whichever way it is read-only" {
  local before volume group='pod.securityContext.fsGroup = 4444 | claim("data"; "/mnt")'
  small_claims data
  orlop mount data "$SANDBOX/data"
  echo secret >"$SANDBOX/data/file"
  chmod 600 "$SANDBOX/data/file"
  before=$(files_of "$SANDBOX/data")

  make_job by-mount 'cat /mnt/file' "$group | main.volumeMounts[0].readOnly = true"
  make_job by-claim 'cat /mnt/file' "$group | pod.volumes[0].persistentVolumeClaim.readOnly = true"
  make_job unmounted true "$group | main.volumeMounts = []"
  make_job sub-path true "$group"' | main.volumeMounts[0] += {readOnly: true, subPath: "new"}'
  make_job host-path true 'pod.volumes = [{name: "h", hostPath: {path: ($sandbox + "/data")}}]
    | main.volumeMounts = [{name: "h", mountPath: "/mnt", readOnly: true, subPath: "new"}]'
  job_ends by-mount Complete
  job_ends by-claim Complete
  job_ends unmounted Complete
  job_ends sub-path "a read-only mount makes no folder"
  job_ends host-path "a read-only mount makes no folder"
  equals "$(files_of "$SANDBOX/data")" "$before"

  volume=/api/v1/persistentvolumes/$(field pvc data .spec.volumeName)
  api "$volume" -X PATCH -H 'Content-Type: application/merge-patch+json' \
    -d '{"spec": {"mountOptions": ["ro"]}}'
  make_job by-options 'cat /mnt/file; ! touch /mnt/new' "$group"
  job_ends by-options Complete
  equals "$(files_of "$SANDBOX/data")" "$before"
}

@test "fsGroup reaches every file, however deep, when one container of the pod may write" {
  local deep
  deep=$(printf 'd/%.0s' {1..1500})
  small_claims data
  orlop mount data "$SANDBOX/data"
  (cd "$SANDBOX/data" && mkdir -p "$deep" d/d/beside && touch "$deep/file" d/d/beside/file)
  make_job mixed true 'pod.securityContext.fsGroup = 4444 | claim("data"; "/mnt")
    | pod.initContainers = [main | .name = "first"] | main.volumeMounts[0].readOnly = true'
  job_ends mixed Complete
  equals "$(find "$SANDBOX/data" ! -gid 4444 -o ! -perm -g=rw | wc -l)" 0
}
