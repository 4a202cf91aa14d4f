# For "promtool test rules": the rules whose expressions are more than a comparison.
rule_files: [../../etc/prometheus/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: orlop_resize_pending{namespace="shop", persistentvolumeclaim="db", status="Requested"}
        values: 1x9 stale
      - series: orlop_resize_pending{namespace="shop", persistentvolumeclaim="db", status="NodeResizePending"}
        values: _x10 1x10
      - series: kubelet_volume_stats_used_bytes{namespace="shop", persistentvolumeclaim="db", job="kubelet"}
        values: 0+1000x80
      - series: kubelet_volume_stats_used_bytes{namespace="shop", persistentvolumeclaim="calm", job="kubelet"}
        values: 900000x80
      - series: orlop_autogrow_limit_bytes{namespace="shop", persistentvolumeclaim="db", job="orlop"}
        values: 1000000x80
      - series: orlop_autogrow_limit_bytes{namespace="shop", persistentvolumeclaim="calm", job="orlop"}
        values: 1000000x80
      - series: orlop_snapshot_age_seconds{namespace="shop", persistentvolumeclaim="db"}
        values: 0+60x80
      - series: orlop_snapshot_age_limit_seconds{namespace="shop", persistentvolumeclaim="db"}
        values: 1200x80
      - series: orlop_snapshot_age_seconds{namespace="shop", persistentvolumeclaim="calm"}
        values: 0+60x80
    alert_rule_test:
      - alertname: OrlopSnapshotOverdue
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, persistentvolumeclaim: db}
            exp_annotations:
              summary: shop/db has missed its scheduled snapshots. Its events give the cause.
      - alertname: OrlopResizeStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, persistentvolumeclaim: db}
            exp_annotations:
              summary: shop/db has not finished growing. It may be waiting for its next mount.
      - alertname: OrlopVolumeNearsItsLimit
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, persistentvolumeclaim: db}
            exp_annotations:
              summary: shop/db will reach its limit within a day.
