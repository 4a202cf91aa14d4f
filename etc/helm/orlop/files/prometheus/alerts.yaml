# Example alert rules for orlop. docs/metrics.md describes the series.
groups:
  - name: orlop
    rules:
      - alert: OrlopVolumeUnhealthy
        expr: orlop_volume_healthy == 0
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} ({{ $labels.volume }}) is
            broken or about to be. orlop doctor and its events give the cause and the fix.

      - alert: OrlopVolumeCannotGrow
        expr: orlop_autogrow_blocked == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} needs to grow and cannot
            ({{ $labels.reason }}). Its events give the fix.

      - alert: OrlopWritersNotHeld
        expr: orlop_autogrow_holding == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} should hold its writers while
            it grows, and cannot. orlop doctor gives the cause.

      - alert: OrlopVolumeNearlyFull
        expr: |
          kubelet_volume_stats_available_bytes / kubelet_volume_stats_capacity_bytes < 0.05
          or kubelet_volume_stats_inodes_free / kubelet_volume_stats_inodes < 0.05
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} has less than 5% of its
            space or inodes left.

      - alert: OrlopVolumeNearsItsLimit
        expr: |
          max by (namespace, persistentvolumeclaim)
            (predict_linear(kubelet_volume_stats_used_bytes[6h], 24 * 3600))
          > max by (namespace, persistentvolumeclaim) (orlop_autogrow_limit_bytes)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} will reach its limit within
            a day.

      - alert: OrlopResizeStuck
        # The status changes with each step, which must not restart the clock.
        expr: max without (status) (orlop_resize_pending) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} has not finished growing.
            It may be waiting for its next mount.

      - alert: OrlopInvalidGrowthPolicy
        expr: orlop_autogrow_invalid_policy == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            A growth setting of {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} is not
            obeyed. Its events say which.

      - alert: OrlopSnapshotOverdue
        expr: orlop_snapshot_age_seconds > orlop_snapshot_age_limit_seconds
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }} has missed its scheduled
            snapshots. Its events give the cause.

      - alert: OrlopPoolNearlyFull
        expr: orlop_pool_available_bytes / orlop_pool_capacity_bytes < 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} on {{ $labels.instance }} has less than 10% left.

      - alert: OrlopVolumesFailing
        expr: orlop_volumes_failing > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Operations on volumes keep failing on {{ $labels.instance }}. Run orlop doctor.

      - alert: OrlopCannotMeasureVolumes
        expr: rate(orlop_stats_errors_total{source="statfs"}[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A volume on {{ $labels.instance }} cannot be measured, so it will not grow.

      - alert: OrlopNotReady
        expr: orlop_ready == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The agent on {{ $labels.instance }} is not ready. /readyz says why.
