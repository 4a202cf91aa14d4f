# shellcheck shell=bash
# What the tests of export, import and move share, here, in the crash tier and in the guest.

# shellcheck source=tests/e2e/lib/snapshots.bash
source "$(dirname "${BASH_SOURCE[0]}")/snapshots.bash"

# odd_files FOLDER: one of everything that a copy could get wrong.
odd_files() (
  cd "$1" || exit
  write_data . 1
  mkdir -p empty tree/deep/er shared locked "$(printf 'long%.0s' {1..60})"
  echo linked >tree/one && ln tree/one tree/deep/two && ln tree/one three
  ln -s /etc/passwd outside && ln -s tree/missing dangling && ln -P dangling dangling-too
  : >nothing
  truncate -s 40M hole sparse
  echo middle | dd of=sparse bs=1M seek=17 conv=notrunc status=none
  mkfifo fifo && mknod null c 1 3
  # The same letter composed and decomposed, Latin-1, and what a shell or tar might misread.
  for name in $'\xc3\xa9' $'e\xcc\x81' $'\xe9' $'line\nbreak' ' -dash ' 'back\slash' orlop.xxh128; do
    echo "$name" >"./$name"
  done
  echo program >setuid && chown 1234:4000000 setuid && chmod 6751 setuid
  setfattr -n security.capability -v 0sAQAAAgAgAAAAAAAAAAAAAAAAAAA= nothing
  setfattr -n 'user.a b=%41' -v 0x00ff0a three && setfattr -n user.empty three
  setfattr -n user.rsync.%stat -v '100644 0,0 5:5' nothing
  setfattr -n trusted.folder -v here tree && setfattr -n user.root -v top .
  echo before >shared/before
  setfacl -m u:1001:r,g:4000000000:rw three && setfacl -m u:1001:rwx,d:u:1003:rx shared
  echo after >shared/after
  echo secret >locked/file && chown -h 77:88 locked dangling && chmod 1500 locked
  touch -h -d '2001-02-03 04:05:06.123456789' dangling tree/deep three
  touch -d '1969-12-31 23:00:00' hole
  chown 999:998 . && chmod 2750 . && setfacl -m u:4000000000:x,d:g:1004:rx .
)

# fingerprint FOLDER: all that a copy must keep, as text.
fingerprint() (
  cd "$1" || exit
  export LC_ALL=C
  listing() { find . -name lost+found -prune -o "$@" | sort -z; }
  listing -type d -printf '%p %M %U %G %T@\0' -o -printf '%p %M %U %G %T@ %s %n %l\0' | tr '\0' '\n'
  listing -type f -print0 | xargs -0 md5sum
  listing -print0 | xargs -0 getfattr -h -d -e hex -m '^(user|security|system|trusted.[a-z])'
  listing -type c -print0 | xargs -0r stat -c '%n %t %T'
  listing -type f -size +2M -printf '%p %S\0' | awk -v RS='\0' '{print $1, $2 < 0.5 ? "has holes" : "is dense"}'
)

# same_files FOLDER FINGERPRINT-FILE
same_files() {
  fingerprint "$1" | diff -a "$2" - | head -n 20
  return "${PIPESTATUS[1]}"
}

# volume_count: of the agent's records, and of volumes in the sandbox's pools.
volume_count() {
  local records stored
  records=$(find "$STATE/volumes" -mindepth 1 -maxdepth 1 | wc -l)
  stored=$(find "$SANDBOX" -name '*.dir' -prune -print -o -name mount -prune -o -name '*.img' -not -path '*/.snapshots/*' -print | wc -l)
  echo "$records $stored"
}

# only_volumes COUNT: no transfer is left, and nothing of one.
only_volumes() {
  equals "$(ls "$STATE/plugins/transfer")" "" && equals "$(volume_count)" "$1 $1" &&
    equals "$(orlop get pv -o name 2>/dev/null | wc -l)" "$1"
}
