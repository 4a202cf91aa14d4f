# Prometheus alerts for CronJobs. They need to know no CronJob's period.
groups:
  - name: orlop-cronjobs
    rules:
      # Whatever the cause: failures, a job that hangs, a missing claim or a bad schedule. Raise the
      # 3600 seconds above the time that your longest job takes.
      - alert: OrlopCronJobOverdue
        expr: >-
          time() - orlop_cronjob_success_due_timestamp_seconds > 3600
          unless orlop_cronjob_suspended == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: CronJob {{ $labels.namespace }}/{{ $labels.cronjob }} is overdue
          description: See "orlop describe cronjob {{ $labels.cronjob }} -n {{ $labels.namespace }}".

      - alert: OrlopCronJobFailed
        expr: >-
          orlop_cronjob_last_failure_timestamp_seconds
          unless orlop_cronjob_last_success_timestamp_seconds
          > orlop_cronjob_last_failure_timestamp_seconds
        labels:
          severity: warning
        annotations:
          summary: The last Job of {{ $labels.namespace }}/{{ $labels.cronjob }} failed
          description: See "orlop logs {{ $labels.cronjob }} -n {{ $labels.namespace }}".
