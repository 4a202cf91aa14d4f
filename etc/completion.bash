# shellcheck shell=bash
# Completion for orlop. Commands and options come from its own help, and names from the agent.

_orlop_names() {
  orlop --timeout 1s get "$1" 2>/dev/null | awk 'NR > 1 { print $1 }'
}

# _orlop_first_operands COMMAND: what the line of its usage begins with.
_orlop_first_operands() {
  local usage first
  usage=$(orlop help "$1" 2>/dev/null | sed -n 's/^Usage: orlop [^ ]* //p')
  first=${usage%%[ |.]*}
  case $first in
  CLAIM) _orlop_names pvc ;;
  [[:upper:]]*) _orlop_names "${first,,}" ;;
  '['[[:lower:]]*) grep -oE '[a-z]+' <<<"${usage%% *}" ;;
  *) grep -oP '(^|\| )\K[a-z]+' <<<"$usage" ;;
  esac
}

_orlop() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words=() choices i
  for ((i = 1; i < COMP_CWORD; i++)); do
    case ${COMP_WORDS[i]} in
    -n | --namespace | --socket | --timeout) i=$((i + 1)) ;;
    -*) ;;
    *) words+=("${COMP_WORDS[i]}") ;;
    esac
  done
  if [[ $word == -* ]]; then
    choices=$(orlop help "${words[@]:0:1}" 2>/dev/null | grep -oE -- '--[a-z-]+' | sort -u)
  elif [[ $before == --class ]]; then
    choices=$(_orlop_names storageclass)
  else
    case ${#words[@]}:${words[0]:-} in
    0: | 1:help) choices=$(orlop help | sed -n '/^Options/q; s/^  \([a-z]*\)  .*/\1/p') ;;
    1:get | 1:describe | 1:delete) choices=$(orlop help get | sed -n 's/^Kinds: //p') ;;
    2:get | 2:describe | 2:delete) choices=$(_orlop_names "${words[1]}") ;;
    1:*) choices=$(_orlop_first_operands "${words[0]}") ;;
    *) choices= ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _orlop orlop
