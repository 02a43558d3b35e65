#compdef kernelcli

_kernelcli_completion() {
    local -a answer described
    local kind value help
    answer=("${(@f)$(COMP_WORDS="${words[*]}" COMP_CWORD=$((CURRENT - 1)) _KERNELCLI_COMPLETE=zsh_complete kernelcli)}")
    for kind value help in "${answer[@]}"; do
        case $kind in
            plain) described+=("$value${${help:#_}:+:$help}") ;;
            file) _path_files -f ;;
        esac
    done
    if (( $#described )); then
        _describe -V unsorted described -U
    fi
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _kernelcli_completion "$@"  # This file was loaded from fpath, by a press of Tab.
else
    compdef _kernelcli_completion kernelcli
fi
