"""The files of variables that Compose, `docker run` and Kustomize read."""

import re
from io import StringIO

from omni_config.project.words import Text, Variables, substituted

_NAME = re.compile(r"[\w.-]+")
_LINE = re.compile(r"(?m)^[ \t]*([^\s#=]+)(?:=(.*))?$")
# What Compose and python-dotenv read alike, from the equals sign on.
_READ_ALIKE = re.compile(
    r""" *(?:'(?:[^'\\]|\\[^\\])*'|"(?:[^"\\]|\\["nrt]|\\\\(?![\\$"]))*")(?:[ \t]+#.*|[ \t]*)\n?"""
    r"""|(?! *["']| +#)[^\t\n]*\n?"""
)


def read_dotenv(text: Text, outer: Variables) -> Variables:
    """In Compose's syntax. In a reference, a variable of `outer` wins over the file's own."""
    if not text:
        return {}
    from dotenv.parser import parse_stream

    variables: Variables = {}
    end = 0
    for binding in parse_stream(StringIO(text.value)):
        start, end = end, end + len(binding.original.string)
        line, name = text[start:end], binding.key or ""
        written = line.partition("=")[1] or Text()
        if binding.error or (name and not _NAME.fullmatch(name)):
            # Compose knows more forms, such as `NAME: value`, and several variables on one line.
            variables |= unknown_variables({it.value: it for it in line.find_all(_NAME)})
        elif binding.value is None:
            variables |= {name: outer[name]} if name in outer else {}
        elif not _READ_ALIKE.fullmatch(written.value):
            variables[name] = line.as_unknown(f"${name}")
        else:
            value = written.decoded_as(binding.value)
            variables[name] = value if written.value.lstrip().startswith("'") else substituted(value, variables | outer)
    return variables


def read_literal_env(text: Text) -> Variables:
    """One `NAME=value` on each line, in which quotes and `$` mean nothing. A bare name takes its value from outside."""
    return {
        line[1]: text.part(line, 1).as_unknown(f"${line[1]}") if line[2] is None else text.part(line, 2)
        for line in _LINE.finditer(text.value)
    }


def unknown_variables(variables: Variables) -> Variables:
    """After something out of sight that may have set any of them."""
    return {name: value.as_unknown(f"${name}") for name, value in variables.items()}
