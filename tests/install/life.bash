# shellcheck shell=bash
# The life of an installation. packages.bats runs it, with "set -e", inside its overlays.
set -x
agent='' writer=''

finish() {
  kill ${agent:+"$agent"} ${writer:+"$writer"} 2>/dev/null || true
  wait
  local device
  device=$(findmnt -no SOURCE "$SANDBOX/data") || return 0
  umount --all-targets "$device" && losetup --detach "$device" &&
    "$ORLOP_BUILD/tests/bin/loop-remove" "$device"
}
trap finish EXIT

# Waits as systemd would: for the message on NOTIFY_SOCKET.
start_agent() {
  rm -f /run/notify /run/told
  timeout 120 socat -u UNIX-RECVFROM:/run/notify CREATE:/run/told &
  local listener=$!
  until [[ -S /run/notify ]]; do sleep 0.02; done
  NOTIFY_SOCKET=/run/notify orlopd 3>&- &
  agent=$!
  wait "$listener"
  [[ $(</run/told) == READY=1 ]]
}

dpkg --install "$CLONE"/build/orlop_*.deb
[[ $(dpkg-query --show --showformat '${Depends}' orlop) != *libcurl* ]]
[[ $(orlopd --check-config --set plugins.csi.enabled=true 2>&1) == *'package orlop-kubernetes'* ]]
[[ $(orlopd --check-config --set plugins.notify.program=/bin/true 2>&1) == *'package orlop-notify'* ]]
dpkg --install "$CLONE"/build/orlop-*.deb
[[ $(dpkg-query --show --showformat '${Depends}' orlop-kubernetes) == orlop\ \(=*libcurl* ]]
orlopd --check-config --set plugins.csi.enabled=true
[[ -z $(systemd-analyze verify --man=no orlopd.service orlop-mount@srv-db.service 2>&1 | grep orlop || true) ]]
dpkg --listfiles orlop | grep 'man8/orlopd.8'
cp /etc/orlop/conf.d/docker.conf.example /etc/orlop/conf.d/docker.conf
# shellcheck disable=SC2046 # several words
cc "$CLONE/sdk/embedding/scratchpad.c" $(pkg-config --cflags --libs orlop) -o "$SANDBOX/scratchpad"

echo 'plugins = { notify = { program = "/bin/true"; }; };' >/etc/orlop/conf.d/notify.conf
start_agent
[[ -S /run/docker/plugins/orlop.sock ]]
orlop notify test
orlop create data --size 320Mi --mount "$SANDBOX/data"
# shellcheck source=etc/completion.bash
source /usr/share/bash-completion/completions/orlop
COMP_WORDS=(orlop grow d) COMP_CWORD=2 && _orlop
[[ ${COMPREPLY[*]} == data ]]

until [[ -e /run/enough ]]; do
  dd if=/dev/urandom of="$SANDBOX/data/file" bs=64k count=1 conv=fsync status=none
done 3>&- &
writer=$!
echo '# mine' >>/etc/orlop/orlop.conf
dpkg --install "$CLONE"/build/orlop_*.deb
grep '# mine' /etc/orlop/orlop.conf
kill "$agent"
wait "$agent"
start_agent
orlop grow data 1Gi
touch /run/enough
wait "$writer"

kill "$agent"
wait "$agent"
agent='' writer=''
dpkg --purge orlop-dev orlop-kubernetes orlop-notify orlop
[[ ! -e /usr/bin/orlopd && ! -e /etc/orlop/orlop.conf ]]
[[ -s $SANDBOX/data/file ]]
compgen -G '/var/lib/orlop/plugins/loop/pool/*.img'
