# Restores the latest complete backup into the claim "db", which must exist and be empty.
apiVersion: batch/v1
kind: Job
metadata:
  name: db-restore
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: restore
          image: host
          env:
            - {name: RESTIC_REPOSITORY, value: /repositories/db}
            - {name: RESTIC_PASSWORD_FILE, value: /etc/restic/password}
            # Or an id from "restic snapshots", in quotes.
            - {name: BACKUP, value: latest}
          command: [bash, -euo, pipefail, -c]
          args:
            - |
              files=$(ls -A --ignore lost+found /restore/data)
              if [[ -n $files ]]; then
                echo "The claim is not empty, so nothing is restored into it." >&2
                exit 1
              fi
              # It takes no lock, so one that a lost host has left does not stop it.
              restic --no-cache --no-lock restore "$BACKUP" --host orlop --tag complete \
                --target /restore --verify
          volumeMounts:
            - {name: db, mountPath: /restore/data}
            - {name: repositories, mountPath: /repositories, readOnly: true}
      volumes:
        - name: db
          persistentVolumeClaim: {claimName: db}
        - name: repositories
          hostPath: {path: /mnt/backup/restic, type: Directory}
