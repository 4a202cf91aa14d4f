# shellcheck shell=bash
# The RPMs. packages.bats runs this, with "set -e", inside its overlays. Debian's libraries are not
# in rpm's database, so the dependencies are read, not resolved.
set -x
rpm=(rpm --dbpath "$SANDBOX/rpmdb")
install=("${rpm[@]}" --upgrade --replacepkgs --nodeps "$CLONE"/build/*.rpm)

"${install[@]}"
[[ $("${rpm[@]}" --query --all --queryformat '%{NAME}\n' | sort | xargs) == "orlop orlop-devel orlop-kubernetes orlop-notify" ]]
[[ $("${rpm[@]}" --query --requires orlop) == *libconfig.so*xfsprogs* ]]
[[ $("${rpm[@]}" --query --requires orlop) != *libcurl* ]]
[[ $("${rpm[@]}" --query --requires orlop-kubernetes) == *libcurl*'orlop = '* ]]
# They claim no folder of the system's.
[[ $("${rpm[@]}" --query --list --all | grep -vi orlop || true) == "" ]]
orlopd --check-config --set plugins.csi.enabled=true

echo '# mine' >>/etc/orlop/orlop.conf
echo data >/var/lib/orlop/kept
"${install[@]}"
grep '# mine' /etc/orlop/orlop.conf
"${rpm[@]}" --erase --nodeps orlop orlop-devel orlop-kubernetes orlop-notify
[[ ! -e /usr/bin/orlopd && -s /var/lib/orlop/kept ]]
