#!/usr/bin/env bats
# The two Containerfiles, built by Buildah. The cluster tests run the first image.

load ../e2e/lib/common

setup() {
  run "$ORLOP_SOURCE/tests/lab/build-image"
  ((status != 77)) || skip "${output#skipped: }"
  ((status == 0))
  IMAGE=$(<"$ORLOP_BUILD/image/name") CONTAINER='' MADE=''
}

teardown() {
  [[ -z ${CONTAINER:-} ]] || buildah rm "$CONTAINER"
  [[ -z ${MADE:-} ]] || buildah rmi "$MADE"
}

buildah() {
  "$ORLOP_SOURCE/tests/lab/buildah" "$@"
}

contained() {
  buildah run --network host "$CONTAINER" -- "$@"
}

@test "the agent's image has every plugin, and the libraries and tools that they need" {
  CONTAINER=$(buildah from --pull-never "$IMAGE")
  run -0 contained sh -c 'cd /usr/lib/orlop && find . -name "*.so" | sort'
  equals "$output" "$(cd "$ORLOP_BUILD/lib/orlop" && find . -name '*.so' | LC_ALL=C sort)"
  # shellcheck disable=SC2016 # for the inner shell
  run -0 contained sh -c 'ldd /usr/bin/orlop* $(find /usr/lib/orlop -name "*.so" -o -name "orlop-*")'
  [[ $output != *'not found'* ]]
  contained which mkfs.xfs mkfs.ext4 mkfs.btrfs e2fsck resize2fs lvm thin_check
  contained test -s /etc/ssl/certs/ca-certificates.crt -a -s /usr/share/zoneinfo/Europe/Paris
  contained orlopd -c /dev/null --check-config
}

@test "the volume template's image adds the vendor's plugin to the agent's" {
  cd "$BATS_TEST_TMPDIR"
  orlop plugin new volume acme
  buildah build --pull-never --network host --build-arg "ORLOP=$IMAGE" --tag "localhost/acme:$$" acme
  MADE=localhost/acme:$$
  CONTAINER=$(buildah from --pull-never "$MADE")
  run -0 contained orlop plugin info /usr/lib/orlop/acme.so
  says acme
  not contained which gcc
}
