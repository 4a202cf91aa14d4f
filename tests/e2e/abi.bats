#!/usr/bin/env bats
# What keeps a plugin that was built once working with every later orlop.

load lib/common

setup() {
  SDK=$ORLOP_SOURCE/sdk
  cd "$BATS_TEST_TMPDIR" || return
  cp -r "$SDK/include" changed
}

teardown() {
  :
}

# plugin_from INCLUDE-DIR [SED-SCRIPT]: builds the shortest example, changed by the script.
plugin_from() {
  sed "${2:-}" "$SDK/examples/folders/folders.c" |
    cc -x c -shared -fPIC -I "$1" -o folders.so -
}

# As a later release would: each struct that may grow gains a field.
grow_headers() {
  sed -Ei '/^struct orlop_(pair|figure|field|option|column) /,/^\};/!{/^struct .*\{/,/^\};/s/^\};/uint64_t later;\n&/}
    s/(define ORLOP_LEVEL) .*/\1 1000U/' changed/orlop/*.h
  grep -q 'uint64_t later' changed/orlop/volume.h
}

@test "each header compiles alone as C and as C++, and no struct has padding" {
  local flags=(-fsyntax-only -I "$SDK/include" -Wall -Wextra -Wpedantic -Wpadded -Werror)
  cc -x c -std=c99 "${flags[@]}" "$SDK"/include/orlop/*.h
  c++ -x c++ -std=c++11 "${flags[@]}" "$SDK"/include/orlop/*.h
}

@test "liborlop exports what its header declares, with versions, and a plugin exports one symbol" {
  equals "$(nm -D --defined-only "$ORLOP_BUILD/lib/liborlop.so" | awk '$2 != "A" { print $3 }' |
    sed 's/@@ORLOP_[0-9.]*$/ versioned/' | sort)" \
    "$(sed -En 's/^ORLOP_EXPORT .*\b(orlop_\w+)\(.*/\1 versioned/p' "$SDK"/include/orlop/*.h | sort)"
  equals "$(find "$ORLOP_BUILD/lib/orlop" -name '*.so' -exec nm -D --defined-only -j {} + |
    grep -v ':$' | grep . | sort -u)" orlop_plugin_entry
}

@test "today's ABI only adds to the baseline" {
  "$SDK/abi/baseline" check
}

@test "the baseline lets structs grow, and catches a break among that" {
  grow_headers
  "$SDK/abi/baseline" check changed
  sed -i 's/^    const char \*handle;/uint64_t inserted;\n&/' changed/orlop/volume.h
  sed -i 's/size_t bytes);/size_t bytes, int32_t more);/' changed/orlop/host.h
  sed -i 's/^    const char \*value;/&\nuint64_t extra;/' changed/orlop/base.h
  sed -i 's/ORLOP_IN_USE = 50/ORLOP_IN_USE = 51/' changed/orlop/base.h
  run -1 "$SDK/abi/baseline" check changed
  says "'const char* handle' offset changed"
  says "parameter 3 of type 'typedef int32_t' was added"
  says "'uint64_t extra'"
  says "ORLOP_IN_USE 51"
}

@test "each slot says its thread, its memory, its statuses and what a repeated call does" {
  # shellcheck disable=SC2016 # it is for awk
  run -0 awk '/^struct orlop_(plugin|.*_ops) \{/ { inside = 1 } /^\}/ { inside = 0 }
    /\* +(Thread|Memory|Returns|Again): / { said++ }
    inside && /\(\*[a-z_]+\)\(/ { if (said != 4) print FILENAME ":" $0; said = 0 }' \
    "$SDK"/include/orlop/*.h
  equals "$output" ""
}

@test "a plugin from the baseline's SDK works, and one from a newer SDK works or is refused" {
  plugin_from "$SDK/abi/released"
  run -0 orlop plugin check folders.so --only "expand keeps"

  grow_headers
  plugin_from changed 's/^ORLOP_PLUGIN(/static const struct orlop_setting two[] = {{"a", .later = 1}, \
{"b", .help = "the second"}, {0}};\n&.later = 1, .settings = two, /; s/\.expand = expand,/& .later = 1,/'
  run -0 orlop plugin check folders.so --only "expand keeps" --set b=1
  run -0 orlop plugin info folders.so
  says "b (text): the second"

  plugin_from changed 's/^ORLOP_PLUGIN(/&.oldest_level = ORLOP_LEVEL, /'
  run -1 orlopd -c /dev/null --check-config --set "plugin_dirs=$PWD:$ORLOP_BUILD/lib/orlop"
  says "folders.so: it needs level 1000"
  says "upgrade orlop"

  plugin_from changed 's/ORLOP_FORM_DIRECTORY/20/'
  run -1 orlop plugin info folders.so
  says "the form 20, which this orlop does not know"

  sed -i 's/define ORLOP_ABI .*/define ORLOP_ABI 2U/' changed/orlop/base.h
  plugin_from changed
  run -1 orlop plugin info folders.so
  says "it was built for ABI 2, and this orlop has ABI 1"
}
