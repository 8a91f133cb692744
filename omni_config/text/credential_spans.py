"""Finds the credentials inside a piece of text. All masking and withholding rests on this."""

import re
from collections.abc import Iterator

from omni_config.text.credential_names import is_credential
from omni_config.text.variables import is_plainly_harmless

MASK = "***"

Span = tuple[int, int]

# Each pattern is compiled only once its cue is met, which keeps the start of a check short. Group 1 is the secret.
_SHAPES = (
    # Before `@`, these schemes name an account or a container.
    ("://", r"(?<!ssh)(?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)://([^\s/@:?#\"'`]{1,1024})@"),
    ("://", r"://([^\s/@:?#\"'`]{0,256}:(?!\d{1,5}(?:[/?,;]|$))[^\s\"'`]{1,1024})@(?=[\w\[$])"),
    # Taken for a path, a URL loses one of its slashes.
    (":/", r"\b(?!ssh|abfs|wasb)[a-z][a-z0-9]{1,15}:/([^\s/@\"'`]{1,1024})@"),
    # A proxy's address needs no scheme. An image's digest is no host.
    ("@", r"(?<![^\s\"'`=])[\w.%-]{1,256}:(?!//)([^\s\"'`]{1,1024})@(?!sha256:)[\w.-]+:\d+"),
    ("hook", r"(?i)://[^\s/\"'`]{0,256}hook[^\s/\"'`]{0,256}/([^\s\"'`]+)"),
    ("webhook", r"://[^\s\"'`]{1,256}/webhooks?/([^\s\"'`]+)"),
    ("curl ", r"\bcurl (?:.{0,400}? )?(?:-u|--user) +[\"']?[^\s:]{0,256}:([^\s\"'`]+)"),
    ("@tcp(", r":([^\s:]{1,1024})@tcp\("),
    ("=", r"(?i)[?&](?:sig|key|code|pwd|pass|(?:x-(?:amz|goog)-)?signature)=([^\s&#\"'`]+)"),
    (";", r"(?i)(?:^|;) ?(?:pwd|sharedaccesssignature)=([^;\"'`]+)"),
    ("earer ", r"\b[Bb]earer +(?!tokens?\b)([\w.~+/=-]{4,})"),
    ("Basic ", r"\bBasic +([A-Za-z0-9+/]{12,}=*)"),
    ("PRIVATE KEY", r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----(.+?)(?:-----END|\Z)"),
    ("hf_", r"\b(hf_[A-Za-z0-9]{30,})"),
    ("gh", r"\b(gh[pousr]_[A-Za-z0-9]{30,})"),
    ("sk-", r"(?<![\w/-])(sk-[\w-]{20,})"),
    ("eyJ", r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
)
_QUOTED = r"""\\".*?\\"|"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"""
_NAME = r"(?<![\w.-])([\w.-]{1,80})"
# A cue, a pattern whose group 1 is a name, and the pattern of the value that follows it.
_ASSIGNMENT = ("=", rf"{_NAME}=", rf"""{_QUOTED}|[^;\n"'`]+(?=;\w)|[^\s`"']+""")
_JSON_PAIR = ('":', r'"([\w.-]{1,80})": *', _QUOTED)
_LOOSE_PAIRS = (
    (":", rf"""{_NAME}\\?["']?[ \t]{{0,8}}:[ \t]*""", rf"(?:{_QUOTED})(?=\s*(?:[,}}\]#]|$))|.+"),
    (" =", rf"{_NAME}[ \t]{{1,8}}=[ \t]*", ".+"),
    ("--", r"""(?<![\w-])(--[\w.-]{1,80})(?:["']?, *|[ \t]+)(?! |["']?--|\\$)""", r""".+?(?=,? +["']?--| *[\]\\]?$)"""),
    ("ENV ", r"\bENV +(\w{1,80}) +", ".+"),
)
_INLINE_ENV = rf"""\benv\\?["']? *: *[{{\[]((?:{_QUOTED}|\$\{{[^}}]*\}}|[^}}\]])*)"""
_VARIABLE_NAME = r"""(?<![\w.-])(\w{1,80})(?:\\?["']? *: *|=)"""
_REFERENCE = r"""["']?(\$\{[\w.:]+\}|\$[A-Z_][A-Z0-9_]*|\$\([A-Z_][A-Z0-9_]*\)|\*\*\*)[\\"',\]}]*"""
_NAMED_VALUE = r"""name\\?["']?: *\\?["']?([\w.-]{1,80})\\?["']?, *\\?["']?value\\?["']?: *"""


def mask_prose(text: str) -> str:
    """In a sentence, `token: ...` and `--api-key ...` give a value only between backticks."""
    spans = [*_unmistakable(text)]
    if "`" in text:
        for quoted in re.finditer("`([^`]+)`", text):
            spans += [(quoted.start(1) + start, quoted.start(1) + end) for start, end in _loose(quoted[1])]
    return masked(text, _joined(spans))


def spans_in_data(text: str) -> list[Span]:
    """In a value, or in a line of a file that need not be valid."""
    return _joined([*_unmistakable(text), *_loose(text), *_in_inline_env(text)])


def spans_in_env_line(line: str) -> list[Span]:
    """In a line of a file that stands below `env:`."""
    return _joined([*spans_in_data(line), *_private_variables(line, 0, len(line), rf"{_QUOTED}|.+")])


def spans_in_variable(name: str, value: str) -> list[Span]:
    """In the value of a variable. If that is a whole `NAME=value` in the place of a mapping, the name is shown."""
    start = 0
    if name == "env" and (assignment := re.match(r"(\w+)=", value)):
        name, start = assignment[1], assignment.end()
    return spans_in_data(value) if is_plainly_harmless(name, value[start:]) else [(start, len(value))]


def masked(text: str, spans: list[Span]) -> str:
    for start, end in reversed(spans):
        text = text[:start] + MASK + text[end:]
    return text


def _unmistakable(text: str) -> Iterator[Span]:
    for cue, pattern in _SHAPES:
        if cue in text:
            yield from (match.span(1) for match in re.finditer(pattern, text) if not _is_reference(match[1]))
    yield from _named(text, *_ASSIGNMENT)
    yield from _named(text, *_JSON_PAIR)


def _loose(text: str) -> Iterator[Span]:
    for pair in (*_LOOSE_PAIRS, ("value", _NAMED_VALUE, rf"{_QUOTED}|[^}}]+")):
        yield from _named(text, *pair)


def _in_inline_env(text: str) -> Iterator[Span]:
    for env in re.finditer(_INLINE_ENV, text) if "env" in text else ():
        yield from _private_variables(text, *env.span(1), rf"{_QUOTED}|\$\{{[^}}]*\}}|[^,}}\]]+")


def _private_variables(text: str, start: int, end: int, value_pattern: str) -> Iterator[Span]:
    for variable in re.compile(rf"{_VARIABLE_NAME}({value_pattern})").finditer(text, start, end):
        name, value = variable[1], variable[2].partition(" #")[0].strip(" \\\"',")
        # In a list of `name` and `value`, as manifests have, the name of the variable tells.
        if name not in ("name", "value") and not is_plainly_harmless(name, value):
            yield variable.span(2)


def _named(text: str, cue: str, name_pattern: str, value_pattern: str) -> Iterator[Span]:
    position = 0
    for name in re.finditer(name_pattern, text) if cue in text else ():
        sets_a_variable = name[1].startswith("--") and ".env." in name[1]
        if name.start() >= position and (sets_a_variable or is_credential(name[1])):
            value = re.compile(value_pattern, re.MULTILINE).match(text, name.end())
            if value and not _is_reference(value[0]):
                position = value.end()
                yield value.span()


def _is_reference(value: str) -> bool:
    """Or masked already."""
    return re.fullmatch(_REFERENCE, value) is not None


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined
