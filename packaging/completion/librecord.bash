# bash completion for symbol, analyze and record. The options come from each command's --help.

# Prints a line for each option: its spelling, and the name of its value if it has one.
_librecord_options()
{
    "$1" --help-all 2>/dev/null | sed -nE \
        -e 's/^  (-.), (--[^ =]+)=?([^ ]*).*/\1 \3\n\2 \3/p' \
        -e 's/^  (--[^ =]+)=?([^ ]*).*/\1 \2/p'
}

_librecord_words()
{
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$cur")
}

_librecord_shipped_configurations()
{
    local home file
    home=$(dirname "$(readlink -f "$(command -v "$1")")")
    for file in "$home"/{conf,../conf,../share/librecord/conf}/*.conf; do
        [[ -f $file ]] && echo "${file##*/}"
    done
}

# $1: the command; $2: the option; $3: the name of its value.
_librecord_value()
{
    case "$2 $3" in
    '--format '*) _librecord_words -W 'text binary stats' ;;
    '--export '*) _librecord_words -W 'json html dot svg folded flame trace firefox pprof
        prometheus order llvm-prof' ;;
    '--source '*) _librecord_words -W 'calls samples heap branches' ;;
    *' KEYS') _librecord_words -W 'avg max min P50 P75 P90 P99 count total self' ;;
    *' SIGNAL') _librecord_words -W 'USR1 USR2 HUP URG WINCH' ;;
    *' PID') _librecord_words -W "$(cd /proc && echo [0-9]*)" ;;
    *' CONF') _librecord_words -f -W "$(_librecord_shipped_configurations "$1")" ;;
    *' DIR' | *' BASE') _librecord_words -d ;;
    *' FILE' | *' ELF' | *' PATH') _librecord_words -f ;;
    esac
}

_librecord()
{
    local command=${COMP_WORDS[0]/#\~/$HOME} cur=${COMP_WORDS[COMP_CWORD]}
    local previous=${COMP_WORDS[COMP_CWORD - 1]} option value i
    local -A values
    COMPREPLY=()

    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${command##*/} == record && ${COMP_WORDS[i]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        else
            _librecord_words -f -c
        fi
        return
    done

    # bash splits --option=value into three words.
    [[ $cur == = ]] && cur=
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    while read -r option value; do
        values[$option]=$value
    done < <(_librecord_options "$command")

    if [[ $previous == -?* && ${values[$previous]-} ]]; then
        _librecord_value "$command" "$previous" "${values[$previous]}"
    elif [[ $cur == -* ]]; then
        _librecord_words -W "${!values[*]}"
    elif [[ ${command##*/} == analyze || ! $cur ]]; then
        _librecord_words -f
    else
        _librecord_words -f -c
    fi
    return 0
}

complete -o filenames -F _librecord symbol analyze record
