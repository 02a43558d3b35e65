function _kernelcli_completion
    set -l line (commandline -cp)
    set -l word (commandline -ct)
    for candidate in (env _KERNELCLI_COMPLETE=fish_complete COMP_WORDS="$line" COMP_CWORD="$word" kernelcli)
        set -l fields (string split --max 1 , -- $candidate)
        switch $fields[1]
            case plain
                printf '%s\n' $fields[2]
            case file
                __fish_complete_path $fields[2]
        end
    end
end

complete --no-files --command kernelcli --arguments "(_kernelcli_completion)"
