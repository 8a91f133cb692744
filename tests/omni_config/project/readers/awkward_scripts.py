"""A grammar of shell scripts that change what a command gets in every way we could think of."""

import re

GRAMMAR = {
    "name": ["A", "B", "C", "CUDA_VISIBLE_DEVICES"],
    "plain": ["1", "2", "0,1", "x", "--flag", "a/b.c", "7"],
    "value": [
        *["<plain>"] * 8,
        *["''", "'p q'", '"$<name>"', "$<name>", '"${<name>} r"', "${<name>}z", '"$1"', "$2", '"$*"', "$#", "$?"],
        *["$(echo <plain>)", "`echo y`", "$((<name>=3))", "$((1+2))", "$'t\\tu'", "$'\\x41'", '$"s"', "a\\ b", "~/h"],
        *["${<name>:-<plain>}", "${<name>-d}", '"${<name>:-e f}"', "${<name>:=g}", "${<name>:+h i}", "${<name>+j}"],
        *["${<name>#*/}", "${<name>%%,*}", "${<name>/1/9}", "${#<name>}", "${<name>:1}", "${<name>^^}", "${L[1]}"],
        *['"$A"b$B-c', '"a\\$b\\q"', "'$A'", "$10", "${U:-${<name>:=k}}", '"${U:-{\\"a\\":1}}"', "\"${U:-'l'}\""],
        *["$(basename a/b.c)", "$(dirname a/b/)", "$(basename a.c .c)", "$(cat <<E\n$A `echo m`\nE\n)", "a$", "\\*"],
    ],
    "word": [
        *["<value>"] * 6,
        *["$<name>", '"$<name>"'] * 3,
        *[
            '"$@"',
            "$*",
            '"${L[@]}"',
            "${L[*]}",
            '"${L[*]}"',
            '"x${L[@]}y"',
            "--k=$<name>",
            "{m,n}",
            "*.sh",
            "s?b",
            '""',
        ],
        *["${!R}", '"${@:2}"', '${L[@]+"${L[@]}"}', "{1..2}"],
    ],
    "test": [
        *["true", "false", "! true", "grep -q x /dev/null", '[ "$<name>" = <plain> ]', '[ -n "$<name>" ]'],
        *['[[ -z "$U" ]]', "[[ $<name> == 1* ]]", '[ "$1" = x ]', "(( <name>++ ))", "[ $# -gt 0 ]", "<test> && <test>"],
        *['test -z "${<name>:=t}"', "[[ $A = 1 || $B = 2 ]]"],
    ],
    "serve": ["vllm serve <model> --omni <word> <word>", "vllm serve <model> --omni $A \\\n  $B <word> $C"],
    "simple": [
        *["<name>=<value>"] * 10,
        *["<serve>"] * 5,
        *["export <name>=<value>", "export <name>", "export -n <name>", "unset <name>", "<name>+=<value>"],
        *["declare <name>=<value> <name>=<value>", "declare -i <name>=1+1", "declare -u <name>", "declare -n R=<name>"],
        *['export "<name>=<plain>"', "declare +x <name>", "R=<name>", "typeset -x <name>", "readonly <name>"],
        *["L=(<word> <word>)", "L+=(<word>)", "L[1]=<value>", "L=()", "L=([2]=a [0]=b)", "unset 'L[0]'", "L=<plain>"],
        *["((<name> += 4))", "let <name>=5", ": $((<name>++))", ": ${<name>:=<plain>}", "printf -v <name> %s p"],
        *["read <name> <<< r", "IFS=, read -ra L <<< a,b", "mapfile -t L <<< m", "getopts a <name> -a"],
        *[
            "IFS=,",
            "IFS=$'\\n\\t'",
            "IFS=",
            "unset IFS",
            "set -a",
            "set +a",
            "set -- <word> <word>",
            "shift",
            "shift 2",
        ],
        *["eval <name>=<plain>", 'eval "$(echo <name>=e)"', 'eval "$R=v"', "command export <name>=<plain>"],
        *["source ./lib.sh", "source ./lib.sh <word>", ". <(echo <name>=s)", "<name>=<plain> . ./lib.sh"],
        *["<name>=<value> <serve>", "env <name>=<plain> <serve>", "bash ./inner.sh <word> <word>", "<name>=<plain> :"],
        *["cd sub", "cd ..", "cd - >/dev/null", "pushd sub >/dev/null", "popd >/dev/null", "time <name>=8"],
        *["trap '<name>=9' ERR", "shopt -s lastpipe", "echo p | read <name>", "echo <name>=w > made.sh; . ./made.sh"],
    ],
    "call": ["f", "f <word> <word>", "<name>=<value> f <word>", "$(echo f)", "f | cat"],
    "statement": [
        *["<simple>"] * 14,
        *["<call>"] * 3,
        *["if <test>; then\n<block>\nfi", "if <test>; then\n<block>\nelif <test>; then\n<block>\nelse\n<block>\nfi"],
        *["<test> && <simple>", "<test> || <simple>", "<test> && <simple> || <simple>", "{\n<block>\n}"],
        *["(\n<block>\n)", "{\n<block>\n} | cat", "{\n<block>\n} &\nwait", "U=; : $(\n<block>\n)"],
        *[
            "for <name> in 3 4; do\n<block>\ndone",
            "for ((n=0; n<2 && all++<9; n++)); do\n<block>\n<test> && break\n<block>\ndone",
        ],
        *["for i in 1 2 3; do\n<block>\n<test> && continue\n<block>\ndone", "while read -r i; do\n<block>\ndone <<< w"],
        *[
            "case $<name> in\n1|x) <simple>;;\n*) <simple>;;\nesac",
            "case $<name> in\n1) <simple>;&\n2) <simple>;;\nesac",
        ],
        "if <test>; then f() { <simple>; }; fi",
    ],
    "block": ["<statement>", "<statement>\n<statement>"],
    "in_function": [
        *["<simple>"] * 4,
        *["local <name>", "local <name>=<value>", "local <name>=<value> <name>=<value>", "declare -g <name>=<plain>"],
        *[
            "<test> && return",
            "<test> && local <name>=<plain>",
            "local IFS=,",
            "local -a L=(<word>)",
            "local -r <name>=r",
        ],
    ],
    "script": [
        "A=<plain>; B=<plain>; export C=<plain>; L=(k l); R=A\nf() {\n<in_function>\n<in_function>\n<in_function>\n}\n"
        "<block>\n<block>\n<serve>\n"
    ],
}
OTHER_FILES = {
    "lib.sh": 'B=${1:-lib}\n[ "$A" = 1 ] && return\nC=sourced\n',
    "inner.sh": 'A=inner\nvllm serve inner --omni "$2" "${C:-none}" "$@"\n',
    "sub/lib.sh": "B=sub\n",
}


def awkward_script(random):
    """Each of its commands serves a model of another name."""
    models = iter(range(10_000))

    def expand(symbol, depth):
        if symbol == "model":
            return f"m{next(models)}"
        choice = random.choice(GRAMMAR["simple" if symbol == "statement" and depth > 4 else symbol])
        return re.sub(r"<([a-z_]+)>", lambda it: expand(it[1], depth + 1), choice)

    return expand("script", 0)
