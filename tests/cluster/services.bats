#!/usr/bin/env bats
# A service's own kind, as a custom resource of a real API server.
# lab: LAB_NODE=0 LAB_KCM=--pvclaimbinder-sync-period=1s

load ../e2e/lib/common
load ../e2e/lib/seeds
# shellcheck source=tests/lab/nodes.bash
source "$BATS_TEST_DIRNAME/../lab/nodes.bash"

setup_file() {
  seeds_build
  sdk_use
  kube_node one
  orlop plugin crd "$SEEDS/seeds.so" | kubectl apply -f -
  kubectl wait --for condition=Established crd/seeds.example.com
}

setup() {
  test_begin 2G
  sdk_use
  use_node one
  agent_start --set "plugin_dirs=$SEEDS:$SHIPPED" --set "plugins.kubernetes.kubeconfig=$KUBECONFIG"
}

@test "in a cluster, a service adds a kind, with a command, columns and a section of describe" {
  the_command_and_the_kind_work
  equals "$(kubectl get seed site -o 'jsonpath={.spec.files.robots\.txt}')" no
}

@test "in a cluster, a service adds a class parameter, and fills claims from its kind" {
  the_parameter_and_the_source_work
}

@test "in a cluster, the docker service refuses to start" {
  agent_stop
  run -1 timeout 60 orlopd -c /dev/null --state-dir "$STATE" --socket "$ORLOP_SOCKET" \
    --set "plugins.kubernetes.kubeconfig=$KUBECONFIG" --set "plugins.docker.socket=$SANDBOX/d.sock"
  says 'tenants could put their claims'
  [[ ! -e $SANDBOX/d.sock ]]
}
