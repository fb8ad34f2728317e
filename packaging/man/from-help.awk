# Makes a man page of a command's --help, which is the first input, so that the two cannot differ.
# The second input holds what --help does not: the NAME line, and then the closing sections.

function escape(text,    parts, count, i) {
    count = split(text, parts, /\\/)
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" parts[i]
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/…/, "...", text)
    return (text ~ /^\./ ? "\\&" : "") text
}

function add(line) {
    body = body line "\n"
}

function end_block() {
    if (in_block)
        add(".EE")
    in_block = 0
}

FNR != NR && FNR == 1 {
    end_block()
    printf ".TH %s 1 \"\" \"librecord %s\" \"librecord manual\"\n", toupper(command), version
    printf ".SH NAME\n%s \\- %s\n%s", command, $0, body
    next
}
FNR != NR { print; next }
FNR == 1 { next }

FNR == 2 {
    command = $1
    sub(/^ *[^ ]+ /, "")
    add(".SH SYNOPSIS\n.B " command "\n" escape($0) "\n.SH DESCRIPTION")
    at_section_start = 1
    next
}

/^$/ { end_block(); in_options = 0; after_blank = 1; next }

/^[A-Z].*[Oo]ptions:$/ || (after_blank && /^[A-Z][a-z]+( [a-z]+)*:$/) {
    heading = toupper(substr($0, 1, length($0) - 1))
    if (heading ~ /^(HELP|APPLICATION) OPTIONS$/)
        heading = "OPTIONS"
    if (heading != section)
        add(".SH " heading)
    section = heading
    at_section_start = 1
    next
}

/^  -/ && (at_section_start || in_options) {
    line = substr($0, 3)
    match(line, /  +/)
    add(".TP\n\\fB" escape(substr(line, 1, RSTART - 1)) "\\fR")
    add(escape(substr(line, RSTART + RLENGTH)))
    in_options = 1
    at_section_start = after_blank = 0
    next
}

{
    if (after_blank && !at_section_start)
        add(".PP")
    if (/^ / && !in_block)
        add(".EX")
    if (/^ /)
        in_block = 1
    else
        end_block()
    sub(/^  /, "")
    add(escape($0))
    at_section_start = after_blank = 0
}
