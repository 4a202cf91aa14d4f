# Backs the claim "db" up every night, from a copy, into the restic repository /mnt/backup/restic/db.
# It needs restic, the folder /mnt/backup/restic on another disk, and a password in
# /etc/restic/password. Keep that password elsewhere too: without it there is no restore.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: db-backup
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # A run that hangs must end before the next one is due.
      activeDeadlineSeconds: 72000
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: host
              env:
                - {name: RESTIC_REPOSITORY, value: /repositories/db}
                - {name: RESTIC_PASSWORD_FILE, value: /etc/restic/password}
                - {name: KEEP, value: --keep-within 2d --keep-daily 7 --keep-weekly 4 --keep-monthly 6}
              command: [bash, -euo, pipefail, -c]
              args:
                - |
                  restic() { command restic --no-cache "$@"; }

                  # On a new host, an empty claim must not become the latest backup.
                  if [[ -z $(ls -A --ignore lost+found /data) ]]; then
                    echo "The claim is empty, so it is not backed up." >&2
                    exit 1
                  fi

                  # Only a whole repository gets its name.
                  if [[ ! -e $RESTIC_REPOSITORY ]]; then
                    rm -rf "$RESTIC_REPOSITORY.unfinished"
                    RESTIC_REPOSITORY=$RESTIC_REPOSITORY.unfinished restic init
                    mv -T "$RESTIC_REPOSITORY.unfinished" "$RESTIC_REPOSITORY"
                    sync -f "$RESTIC_REPOSITORY"
                  fi

                  # restic knows a lock's holder by its process id, which after a reboot may be
                  # another program's. So locks from before the boot go first, then those of the dead.
                  mkdir -p "$RESTIC_REPOSITORY/locks"
                  boot=$(sed -n 's/^btime //p' /proc/stat)
                  find "$RESTIC_REPOSITORY/locks" -type f -not -newermt "@$boot" -delete
                  [[ -z $(ls "$RESTIC_REPOSITORY/locks") ]] || restic unlock

                  # If restic cannot read a file, it saves the rest and exits with 3, which fails
                  # the Job here. Only a backup that gets past that is tagged as complete.
                  run=$(cat /proc/sys/kernel/random/uuid)
                  restic backup --host orlop --tag incomplete --tag "$run" /data
                  restic tag --tag "$run" --set complete

                  # The incomplete ones of earlier runs are no longer needed. Of the others, KEEP stays.
                  restic forget --quiet --host orlop --tag incomplete --tag complete --keep-tag complete
                  restic forget --host orlop --tag complete $KEEP --prune
              volumeMounts:
                - {name: copy, mountPath: /data, readOnly: true}
                - {name: repositories, mountPath: /repositories}
          volumes:
            - name: copy
              ephemeral:
                volumeClaimTemplate:
                  spec:
                    dataSource: {kind: PersistentVolumeClaim, name: db}
                    # If db is not of the default class, name one of its pool and filesystem here.
                    # storageClassName: standard
                    accessModes: [ReadWriteOnce]
                    # The copy is as large as db, if that is larger.
                    resources:
                      requests:
                        storage: 1Mi
            # If the disk is not mounted, this folder is missing, and the Job fails.
            - name: repositories
              hostPath: {path: /mnt/backup/restic, type: Directory}
