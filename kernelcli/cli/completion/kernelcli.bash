_kernelcli_completion() {
    local kind value
    while IFS=, read -r kind value; do
        case $kind in
            plain) COMPREPLY+=("$value") ;;
            file) compopt -o default ;;
        esac
    done < <(env COMP_WORDS="${COMP_WORDS[*]}" COMP_CWORD="$COMP_CWORD" _KERNELCLI_COMPLETE=bash_complete "$1")
}

complete -o nosort -F _kernelcli_completion kernelcli
