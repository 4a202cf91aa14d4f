# shellcheck shell=bash
# A webhook on loopback, and what the notify service has told it. Load it after lib/common.

# Serves one request on standard input and output, as the file "answer" says.
hook_serve() {
  local line head='' length=0 body answer
  while read -r line && [[ $line != $'\r' ]]; do
    head+=${line%$'\r'}$'\n'
    [[ ${line,,} != content-length:* ]] || length=${line//[^0-9]/}
  done
  body=$(head -c "$length")
  answer=$(<"$HOOK/answer")
  printf %s "$head" >>"$HOOK/heads"
  if [[ $answer == never ]]; then
    cat >/dev/null
    echo hung up >>"$HOOK/heads"
    return
  fi
  [[ $answer != 200 ]] || printf '%s\n' "$body" >>"$HOOK/messages"
  # As some servers do, it repeats the path.
  printf 'HTTP/1.1 %s X\r\nLocation: /elsewhere\r\nContent-Length: %s\r\n\r\n%s' "$answer" "${#head}" "$head"
}

# hook_start: sets HOOK, its folder, in which "url" is fit for the setting url_file.
hook_start() {
  export HOOK=$SANDBOX_ROOT/hook no_proxy=127.0.0.1
  mkdir -p "$HOOK"
  touch "$HOOK/messages"
  hook_answers 200
  { declare -f hook_serve && echo hook_serve; } >"$HOOK/serve"
  socat -d -d TCP4-LISTEN:0,bind=127.0.0.1,fork "EXEC:bash $HOOK/serve" 2>"$HOOK/log" 3>&- &
  HOOK_PID=$!
  await grep 'listening on' "$HOOK/log"
  sed -En '/listening on/{s|.* (127[0-9.:]*)$|http://\1/hooks/s3cret|p;q}' "$HOOK/log" |
    install -m 600 /dev/stdin "$HOOK/url"
}

hook_stop() {
  [[ -z ${HOOK_PID:-} ]] || { kill "$HOOK_PID" && wait "$HOOK_PID"; } || true
  HOOK_PID=
}

# hook_answers CODE|never
hook_answers() {
  echo "$1" >"$HOOK/next" && mv "$HOOK/next" "$HOOK/answer"
}

# told NAME REASON STATUSES: all the messages about that have these statuses, in order.
told() {
  equals "$(jq -r --arg name "$1" --arg reason "$2" \
    'select(.object.name == $name and .reason == $reason).status' "$HOOK/messages" | xargs)" "$3"
}

# was_told PART-OF-TEXT
was_told() {
  jq -r .text "$HOOK/messages" | grep -F -- "$1"
}
