#!/usr/bin/env bats

load lib/common
load lib/autogrow

setup() {
  test_begin 3G
}

teardown() {
  [[ -z ${SANDBOX_ROOT:-} ]] || rm -f "$SANDBOX_ROOT/gate"
  test_end
}

# Sets PORT. The agent does not start unless the port is its own.
start_listening() {
  PORT=$((20000 + RANDOM % 10000))
  agent_start --set "listen=$PORT" || { agent_kill && false; }
}

# code_of PATH [CURL-OPTION...]
code_of() {
  curl -s --noproxy '*' -o /dev/null -w '%{http_code}' "http://127.0.0.1:$PORT$1" "${@:2}"
}

@test "the metrics pass promtool, agree with df, and are the ones that the page and the rules name" {
  command -v promtool >/dev/null || skip "needs promtool"
  agent_start
  orlop create data --size 320Mi --limit 400Mi --mount "$SANDBOX/data"
  leave_free "$SANDBOX/data" 15
  await field_is pvc data .status.capacity.storage 368Mi
  orlop create full --size 320Mi --limit 1Gi --hold on --snapshots @yearly --mount "$SANDBOX/full"
  orlop create resting --size 320Mi --mount "$SANDBOX/resting"
  orlop unmount resting
  orlop grow resting 400Mi --no-wait
  claim_json odd 320Mi standard orlop.io/grow-step=1Gi | orlop apply -f -
  await metric_is 'orlop_resize_pending{.*"resting",status="NodeResizePending"}' 1

  api /metrics >"$SANDBOX/scrape"
  promtool check metrics <"$SANDBOX/scrape"
  equals "$(grep -v '^#' "$SANDBOX/scrape" | cut -d ' ' -f 1 | sort | uniq -d)" ""
  labels='{namespace="default",persistentvolumeclaim="data"}'
  read -r size used available inodes inodes_used < <(
    df -B1 --output=size,used,avail,itotal,iused "$SANDBOX/data" | tail -n 1
  )
  metric_is "kubelet_volume_stats_capacity_bytes$labels" "$size"
  metric_is "kubelet_volume_stats_used_bytes$labels" "$used"
  metric_is "kubelet_volume_stats_available_bytes$labels" "$available"
  metric_is "kubelet_volume_stats_inodes$labels" "$inodes"
  metric_is "kubelet_volume_stats_inodes_used$labels" "$inodes_used"
  metric_is 'orlop_autogrow_growths_total{.*"data",reason="low_space"}' 1
  metric_is 'orlop_operations_total{plugin="loop",pool="loop",operation="grow"}' 1
  (($(metric 'orlop_pool_available_bytes{pool="loop"}') > 0))

  rules=$ORLOP_SOURCE/etc/prometheus/alerts.yaml
  while read -r name; do
    grep -qF "\`$name\`" "$ORLOP_SOURCE/docs/metrics.md" || equals "$name" "in docs/metrics.md"
  done < <(awk '$2 == "TYPE" {print $3}' "$SANDBOX/scrape")
  while read -r name; do
    grep -q "^# TYPE $name " "$SANDBOX/scrape" || equals "$name" "in the scrape"
  done < <(grep -oE '(orlop|kubelet)_[a-z_]+' "$rules")
  promtool check rules "$rules"
  promtool test rules "$ORLOP_SOURCE/tests/data/alerts-test.yaml"

  orlop delete pvc data
  run -0 api /metrics
  [[ $output != *'persistentvolumeclaim="data"'* ]]
}

@test "the TCP listener is on loopback, and serves only metrics and health" {
  await start_listening
  # In /proc/net/tcp, 0A is a socket that listens.
  equals "$(awk -v port="$(printf ':%04X$' "$PORT")" '$2 ~ port && $4 == "0A" {print $2}' /proc/net/tcp)" \
    "$(printf '0100007F:%04X' "$PORT")"
  for path in /metrics /healthz /readyz; do
    equals "$(code_of $path)" 200
  done
  for path in /api/v1/persistentvolumeclaims /orlop/v1/usage /orlop/v1/volumes; do
    equals "$(code_of $path)" 404
  done
  equals "$(code_of /metrics -X POST -d '')" 405
  equals "$(code_of /apis/storage.k8s.io/v1/storageclasses/standard -X DELETE)" 404
  orlop get sc standard
}

@test "a stats source that hangs or fails keeps no volume from growing, and is counted" {
  touch "$SANDBOX_ROOT/gate"
  agent_start --set "plugin_dirs=$ORLOP_BUILD/lib/orlop:$ORLOP_BUILD/tests/plugins/stuck" \
    --set "plugins.stuck.gate=$SANDBOX_ROOT/gate"
  orlop create data --size 320Mi --limit 400Mi --mount "$SANDBOX/data"
  leave_free "$SANDBOX/data" 15
  await field_is pvc data .status.capacity.storage 368Mi

  rm "$SANDBOX_ROOT/gate"
  leave_free "$SANDBOX/data" 15
  await field_is pvc data .status.capacity.storage 400Mi
  (($(metric 'orlop_stats_errors_total{source="stuck"}') > 0))
  metric_is 'orlop_stats_errors_total{source="statfs"}' 0
}
