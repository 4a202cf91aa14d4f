#!/usr/bin/env bats
# The end of the tutorial in docs/plugins.md: a vendor's own driver, under a real kubelet. The lab
# has no registry, so it adds the plugin to the image that it has built itself.

# shellcheck source=tests/e2e/lib/common.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/common.bash"
# shellcheck source=tests/e2e/lib/sdk.bash
source "$BATS_TEST_DIRNAME/../e2e/lib/sdk.bash"
# shellcheck source=tests/lab/driver.bash
source "$BATS_TEST_DIRNAME/../lab/driver.bash"

setup() {
  [[ -n ${LAB_KUBELET:-} ]] || skip "run this inside tests/lab/cluster"
  test_begin 4G
  sdk_install "$BATS_TEST_TMPDIR/root"
  sdk_use
  cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
  if [[ -z ${BATS_TEST_COMPLETED:-} ]]; then
    tail -n 20 /var/log/pods/kube-system_acme-csi-*/orlop/*.log || true
    kubectl events -A | grep -v MissingClusterDNS | tail -n 15
  fi
  driver_remove
}

import_image() {
  local plugins
  plugins=$(realpath --relative-to "$PREFIX" "$(pkg-config --variable plugindir orlop)")
  mkdir -p "added/$plugins"
  sdk_compile plugin.c "added/$plugins/acme.so"
  # Debian's image has it from the start.
  install -D "$(command -v losetup)" added/sbin/losetup
  "$ORLOP_SOURCE/tests/lab/image" localhost/acme:0.1.0 added
}

@test "the tutorial's driver grows a volume in a pod" {
  orlop plugin new volume acme
  cd acme
  import_image
  route_api_service
  mkdir "$STATE"
  sed -i "s|/var/lib/acme-csi|$STATE|" deploy/daemonset.yaml
  sed -i "s|image: .*|image: $LAB_IMAGE|" pod.yaml

  eval "$(tutorial_step deploy)"
  eval "$(tutorial_step pod)"
  (($(size_mib "$(driver_mounts | grep '/pods/')") > 900))
  test -f "$STATE"/plugins/acme/pvc-*.img
  equals "$(kubectl get csinode lab -o 'jsonpath={.spec.drivers[*].name}')" acme.csi.example.com
  # It shares no object with orlop's own driver.
  equals "$(comm -12 <(kubectl apply -k deploy --dry-run=client -o name | sort) \
    <(kubectl apply -k deploy/base --dry-run=client -o name | sort))" ""
}
