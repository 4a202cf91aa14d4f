# shellcheck shell=bash
# Completion for orlop. Commands and options come from its own help, and names from the agent.
# The helpers use _orlop's variable `where`, which holds the command line's -n and --socket.

_orlop_ask() {
  orlop "${where[@]}" --timeout 1s "$@" 2>/dev/null
}

# _orlop_names KIND [PREFIX]
_orlop_names() {
  _orlop_ask get "$1" -o name | sed "s|.*/|${2:-}|"
}

# _orlop_choices PLACEHOLDER: what a word of a usage line stands for, such as CLAIM|snapshot/NAME.
_orlop_choices() {
  local choice choices
  IFS='|' read -ra choices <<<"${1//[][.]/}"
  for choice in "${choices[@]}"; do
    case $choice in
    CLAIM) _orlop_names pvc ;;
    CLASS) _orlop_names storageclass ;;
    */NAME) _orlop_names "${choice%/*}" "${choice%/*}/" ;;
    [[:lower:]]*) echo "$choice" ;;
    [[:upper:]]*) _orlop_names "${choice,,}" ;;
    esac
  done
}

# _orlop_operands HELP OPERAND...: the choices for the operand after these.
_orlop_operands() {
  local usage places
  usage=$(sed -n 's/^Usage: orlop [^ ]* //p' <<<"$1")
  read -ra places <<<"${usage%%[[ ]-*}"
  shift
  if [[ $usage == KIND* && $word == */* ]]; then
    _orlop_names "${word%%/*}" "${word%%/*}/"
  elif [[ $usage == KIND* ]]; then
    if (($# == 0)); then _orlop_ask help get | sed -n 's/^Kinds: //p'; else _orlop_names "$1"; fi
  elif [[ $usage == [[:lower:]]* ]]; then
    (($# > 0)) || grep -oP '(^|\| )\K[a-z]+' <<<"$usage"
  elif [[ $usage == *... ]]; then
    _orlop_choices "${places[-1]}"
  else
    _orlop_choices "${places[$#]:-}"
  fi
}

# _orlop_value_of OPTION HELP: what the option's value is called. Fails if it takes none.
_orlop_value_of() {
  local pattern="(^|"$'\n'")(  -[[:alpha:]],|     ) ${1}"
  [[ $1 == --* ]] || pattern="(^|"$'\n'")(  ${1}), --[a-z-]+"
  [[ $1 =~ ^--?[a-zA-Z-]+$ && $2 =~ $pattern\ ([^ ]+) ]] && echo "${BASH_REMATCH[3]}"
}

_orlop() {
  local word=${COMP_WORDS[COMP_CWORD]} words=() where=() help='' value='' option choices i
  for ((i = 1; i < COMP_CWORD; i++)); do
    option=${COMP_WORDS[i]}
    case $option in
    -n | --namespace) value=NAME ;;
    --socket | --timeout) value=PATH ;;
    -*) value=$(_orlop_value_of "$option" "$help") || continue ;;
    *)
      words+=("$option")
      ((${#words[@]} > 1)) || help=$(_orlop_ask help "$option")
      continue
      ;;
    esac
    # bash makes the = of --option=value a word of its own.
    [[ ${COMP_WORDS[i + 1]} != = ]] || i=$((i + 1))
    ((++i < COMP_CWORD)) || break
    [[ ! $option =~ ^(-n|--namespace|--socket)$ ]] || where+=("$option" "${COMP_WORDS[i]}")
    value=''
  done
  [[ $word != = ]] || word=''
  if [[ -n $value ]]; then
    choices=$(_orlop_choices "$value")
  elif [[ $word == -* ]]; then
    choices=$(grep -oE -- '--[a-z-]+' <<<"${help:-$(_orlop_ask help)}" | sort -u)
  elif [[ ${#words[@]} == 0 || ${words[*]} == help ]]; then
    choices=$(_orlop_ask help | sed -n '/^Options/q; s/^  \([a-z]*\)  .*/\1/p')
  else
    choices=$(_orlop_operands "$help" "${words[@]:1}")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _orlop orlop
