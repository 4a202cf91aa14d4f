#!/usr/bin/env bats
# The Grafana dashboard's queries, against a Prometheus that scrapes an agent.
#
# The agent is scraped twice: as it is, as the instance "host"; and split as in a cluster, where the
# instance "kubelet" has the volumes' usage and "node" the rest, all in the namespace "shop".

load ../e2e/lib/common
load ../e2e/lib/autogrow
load ../e2e/lib/jobs

DASHBOARD=$ORLOP_SOURCE/etc/grafana/orlop.json

setup() {
  command -v prometheus >/dev/null || skip "needs Prometheus"
  test_begin 3G
}

teardown() {
  if [[ -n ${PROMETHEUS_PID:-} ]]; then
    kill -KILL "$PROMETHEUS_PID"
    wait "$PROMETHEUS_PID" 2>/dev/null || true
  fi
  jobs_end
}

# Sets PORT. The agent does not start unless the port is its own.
start_listening() {
  PORT=$((20000 + RANDOM % 10000))
  agent_start --set "listen=$PORT" || { agent_kill && false; }
}

# Sets PROMETHEUS to its address.
start_prometheus() {
  local log=$SANDBOX_ROOT/prometheus.log
  jq -n --arg agent "127.0.0.1:$PORT" '
    def job($name): {job_name: $name, static_configs: [{targets: [$agent], labels: {instance: $name}}]};
    def in_cluster($action): .metric_relabel_configs = [
      {source_labels: ["__name__"], regex: "kubelet_.*", $action},
      {source_labels: ["namespace"], regex: "default", target_label: "namespace", replacement: "shop"}];
    {global: {scrape_interval: "1s"}, scrape_configs: [job("host"),
      (job("node") | in_cluster("drop")), (job("kubelet") | in_cluster("keep"))]}' \
    >"$SANDBOX_ROOT/prometheus.json"
  prometheus --config.file "$SANDBOX_ROOT/prometheus.json" --web.listen-address 127.0.0.1:0 \
    --storage.tsdb.path "$SANDBOX_ROOT/prometheus" >"$log" 2>&1 3>&- &
  PROMETHEUS_PID=$!
  await grep 'ready to receive' "$log"
  PROMETHEUS=$(sed -n 's/.*"Listening on" address=\([0-9.:]*\).*/\1/p' "$log")
}

# queries INSTANCE NAMESPACE: each of the dashboard's, as {title, query}, with Grafana's variables
# filled in. A variable's label_values(SERIES, LABEL) becomes the query for the same values.
queries() {
  jq --arg instance "$1" --arg namespace "$2" '
    {$instance, $namespace, claim: ".*", trend: "6h", __rate_interval: "1m"} as $variables
    | (.panels[] | {title, query: .targets[]?.expr}),
      (.templating.list[] | select(.type == "query") | {title: .name, query: (.query
        | capture("^label_values\\((?<series>.*), (?<name>\\w+)\\)$") // error("not label_values")
        | "group by (\(.name)) (\(.series)) unless on (\(.name)) vector(0)")})
    | .query |= gsub("\\$(?<name>[a-z_]+)"; $variables[.name] // error("no variable \(.name)"))' \
    "$DASHBOARD"
}

# answers INSTANCE NAMESPACE: adds to each query Prometheus' error or its series, as an array.
answers() {
  queries "$@" >"$SANDBOX_ROOT/queries"
  jq -r --arg at "$PROMETHEUS" '"url = \"http://\($at)/api/v1/query?query=\(.query | @uri)\""' \
    "$SANDBOX_ROOT/queries" | curl -sS --noproxy '*' --globoff --config - |
    jq --slurp --slurpfile queries "$SANDBOX_ROOT/queries" \
      '[$queries, .] | transpose | map(.[0] + {error: .[1].error, series: (.[1].data.result // [])})'
}

# Trends and rates need something to change between two scrapes.
all_have_data() {
  local folder view
  for folder in "$SANDBOX"/{,fixed/,growing/}; do
    head -c 64K /dev/zero >>"${folder}log"
    sync "${folder}log"
  done
  orlop snapshot idle "at-$((++round))"
  for view in "host default" "node shop" ".* .*"; do
    answers "${view% *}" "${view#* }" >"$SANDBOX_ROOT/${view% *}.json"
    equals "$(jq -r '.[] | select(all(.series[]; .value[1] | test("NaN|Inf")))
      | "\(.title): \(.error // "no data"): \(.query)"' "$SANDBOX_ROOT/${view% *}.json")" "" || return
  done
}

# shown VIEW TITLE JQ-FILTER: the filter's result for each series of the panel, sorted.
shown() {
  jq -r --arg title "$2" "[.[] | select(.title == \$title) | .series[] | $3 | tostring] | sort | join(\", \")" \
    "$SANDBOX_ROOT/$1.json"
}

# The three targets are scraped at different moments, so each trend must be waited for.
trends_show() {
  local view claim='.metric.persistentvolumeclaim | select(. != "stuck")'
  all_have_data || return
  for view in host node; do
    equals "$(shown $view "Full in" "$claim")" fixed || return
    equals "$(shown $view "At its limit in" "$claim")" growing || return
  done
}

@test "each query of the dashboard has data, on a host and in a cluster" {
  await start_listening
  start_prometheus
  make_class small fsType=ext4
  orlop create fixed --size 320Mi --mount "$SANDBOX/fixed"
  orlop create idle --size 16Mi --class small
  orlop create growing --size 320Mi --limit 1Gi --mount "$SANDBOX/growing"
  orlop create stuck --size 320Mi --limit 340Mi --hold on --mount "$SANDBOX/stuck"
  leave_free "$SANDBOX/stuck" 15
  await field_is pvc stuck .status.capacity.storage 340Mi
  await keep_filling "$SANDBOX/stuck" metric_is 'orlop_autogrow_blocked{.*"stuck",reason="limit"}' 1
  orlop create lost --size 16Mi --class small
  mv "$STATE/plugins/loop/pool/$(field pvc lost .spec.volumeName).img" "$SANDBOX/lost.img"
  make_cronjob good '{"schedule": "@yearly"}' true
  make_cronjob bad '{"schedule": "@yearly"}' false
  orlop run good
  run -1 orlop run bad
  await metric_is 'orlop_volume_healthy{.*"lost"}' 0

  round=0
  await trends_show

  claim=.metric.persistentvolumeclaim
  for view in host node; do
    equals "$(shown $view Volumes .value[1])" 5
    equals "$(shown $view Unhealthy .value[1])" 1
    equals "$(shown $view "Cannot grow" .value[1])" 1
    equals "$(shown $view "CronJobs failing" .value[1])" 1
    equals "$(shown $view "Failed, and not succeeded since" .metric.cronjob)" bad
    equals "$(shown $view Fullest $claim)" "fixed, growing, stuck"
    equals "$(shown $view "Volumes that need attention" \
      "select(.metric.problem != \"cannot hold writers\") | $claim + \" \" + .metric.problem")" \
      "lost unhealthy, stuck cannot grow: limit"
    equals "$(shown $view Fullest "select($claim == \"stuck\") | .value[1] | tonumber * 100 | ceil")" \
      "$(df --output=pcent "$SANDBOX/stuck" | tr -dc 0-9)"
  done
  equals "$(shown '.*' Fullest "select($claim == \"fixed\") | .metric.instance")" "host, kubelet"
  equals "$(shown '.*' instance .metric.instance)" "host, node"
}
