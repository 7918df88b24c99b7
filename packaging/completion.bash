# shellcheck shell=bash
# Completion for rowtide. It reads --help, so it knows whatever the installed program does.

_rowtide_commands() { sed -n '/^Subcommands:/,$s/^  \([a-z-]\+\).*/\1/p' <<<"$1"; }

_rowtide() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=("${1/#\~\//$HOME/}") help word choices
  help=$("${command[@]}" --help 2>/dev/null)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    _rowtide_commands "$help" | grep -qxF -- "$word" || continue
    command+=("$word")
    help=$("${command[@]}" --help 2>/dev/null)
  done

  if [[ $current == -* ]]; then
    choices=$(grep -oE '^  -[^ ]+' <<<"$help" | grep -oE -- '--[a-z-]+')
  elif [[ $previous == --* ]]; then
    choices=$(grep -F -- " $previous " <<<"$help" | sed -n 's/.*{\(.*\)}.*/\1/p' | tr , ' ')
  else
    choices=$(_rowtide_commands "$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _rowtide rowtide
