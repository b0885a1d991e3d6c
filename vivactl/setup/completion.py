"""Scripts for bash and zsh, in place of Typer's.

Typer's put a name such as `小明 (QA)` on bash's command line unquoted, and zsh's passes what it gets to `eval` and
loses the first Tab. These take plain lines from Typer, and have the shell quote them.
"""

from typer._completion_shared import _completion_scripts

_BASH = """
_vivactl_completion() {
    local words=() word
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        [ "$word" = = ] || words+=("$word")
    done
    [ "$word" = = ] && words+=("")
    COMPREPLY=()
    while IFS= read -r word; do
        [ -z "$word" ] || COMPREPLY+=("$(printf %%q "$word")")
    done < <(env COMP_WORDS="${words[*]}" COMP_CWORD=$((${#words[@]} - 1)) _VIVACTL_COMPLETE=complete_bash vivactl)
}
complete -o default -F _vivactl_completion vivactl
"""

_ZSH = """
#compdef vivactl
_vivactl_completion() {
    local -a asked found
    asked=(COMP_WORDS="${words[1,CURRENT]}" COMP_CWORD=$((CURRENT - 1)) _VIVACTL_COMPLETE=complete_bash)
    found=(${(f)"$(env $asked vivactl)"})
    compset -P 1 '--*='
    compadd -a found || _files
}
compdef _vivactl_completion vivactl
[[ $funcstack[1] != _vivactl ]] || _vivactl_completion
"""


def use_own_scripts() -> None:
    _completion_scripts.update(bash=_BASH, zsh=_ZSH)
