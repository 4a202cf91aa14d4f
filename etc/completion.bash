# shellcheck shell=bash
# Completion for orlop. Commands and options come from its own help, and names from the agent.

_orlop_names() {
  orlop --timeout 1s get "$1" 2>/dev/null | awk 'NR > 1 { print $1 }'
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
    1:get | 1:describe | 1:delete) choices='pvc pv storageclass cronjob job event' ;;
    2:get | 2:describe | 2:delete) choices=$(_orlop_names "${words[1]}") ;;
    1:grow | 1:mount | 1:unmount | 1:set | 1:undelete) choices=$(_orlop_names pvc) ;;
    1:run | 1:suspend | 1:resume) choices=$(_orlop_names cronjob) ;;
    1:logs) choices=$(_orlop_names job) ;;
    1:top) choices='volumes pods' ;;
    1:plugin) choices='list info new check' ;;
    *) choices= ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _orlop orlop
