"""What we read of a unit and its drop-ins is what systemd loads, or unknown."""

import codecs
import os
import re
import subprocess
from random import Random

from omni_config.project.filesystem import Filesystem, read_text
from omni_config.project.readers.systemd import command_lines, environment_of, settings_of, texts_of_unit
from omni_config.project.tree import Tree
from tests.omni_config.project.readers.real_tools import SCALE, allows, needs

PLAIN = [
    "a",
    "--b=1",
    "'c d'",
    '"e f"',
    "'{\\\"g\\\": 1}'",
    "'{\"h\": 1}'",
    '"i\\\\j"',
    "k\\sl",
    "5%%",
    "m'n o'p",
    "''",
]
AWKWARD = ["\\x41", "\\101", "q\\ r", '"s\\qt"', "%n", "$A", "${B}", "#u", "\\;", "v;", "\\t", "'w\\'x'", "y\\\\"]
GAPS = [" "] * 6 + ["  ", "\t", " \\\n  ", " \\\n# z \\\n", "\\\n", " \\\n; z\n "]


def words(random, start=lambda: ""):
    chosen = [start() + random.choice(PLAIN * 3 + AWKWARD) for _ in range(random.randint(1, 4))]
    return "".join(random.choice(GAPS) + it for it in chosen)


def lines(random, *, starts):
    def environment():
        return "Environment=" + words(random, lambda: random.choice("ABC") + "=")

    others = ["Environment=", "# Environment=A=no \\", 'Environment="A=p q" B=r', "[Unit]\nEnvironment=A=no\n[Service]"]
    body = [random.choice([environment(), environment(), random.choice(others)]) for _ in range(3)]
    if starts:
        second = random.choice(["", "", f" ; /bin/true{words(random)}"])
        body += [
            random.choice(["ExecStart=", ""]),
            f"ExecStart = {random.choice(['', '-'])}/bin/true{words(random)}{second}",
        ]
    return "\n".join(["[Service]", "Type=oneshot", *body, ""])


def write_unit(folder, number):
    random, name = Random(number), f"u{number}-a.service"
    files = {name: lines(random, starts=True)}
    for owner in random.sample([name, name, f"u{number}-.service"], random.randint(0, 3)):
        files[f"{owner}.d/{random.choice(['1.conf', '2.conf', '3.off'])}"] = lines(random, starts=random.random() < 0.3)
    for file, text in files.items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text(text)
    return name


def loaded(folder, names):
    """The variables and the command lines of each unit, from what systemd prints when it debugs."""
    environment = {**os.environ, "SYSTEMD_LOG_LEVEL": "debug", "SYSTEMD_UNIT_PATH": f"{folder}:"}
    argv = ["systemd-analyze", "verify", "--man=no", *names]
    dump = subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True, check=False).stdout
    for name, text in re.findall(r"(?s)-> Unit (\S+):\n(.*?)(?=-> Unit |\Z)", dump):
        variables = dict(re.findall(r"(?m)^\s*Environment: (\w+)=(.*)$", text))
        lines = [re.findall(r'"(?:[^"\\]|\\.)*"|\S+', it) for it in re.findall(r"Command Line: (.*)", text)]
        yield name, variables, [[unquoted(word) for word in line] for line in lines]


def unquoted(word):
    if not word.startswith('"'):
        return word
    return re.sub(r"\\(.)", lambda it: it[1] if it[1] in "$`" else codecs.decode(it[0], "unicode_escape"), word[1:-1])


@needs("systemd-analyze")
def test_units_are_read_rightly_or_as_unknown(tmp_path):
    names = [write_unit(tmp_path, number) for number in range(120 * SCALE)]
    tree, compared, read = Tree(str(tmp_path)), set(), []
    for name, variables, lines in loaded(tmp_path, names):
        path = str(tmp_path / name)
        texts = texts_of_unit(read_text(tree, path), path, tree)
        settings, written = settings_of(texts), "\n".join(it.value for it in texts)
        ours = environment_of(settings, Filesystem(tree, (tree.root,)))
        assert set(variables) <= set(ours), written
        assert all(it.unknown or it.value == variables.get(key) for key, it in ours.items()), (written, variables)
        our_lines = list(command_lines(settings["ExecStart"], None))
        assert len(our_lines) == len(lines), written
        assert all(map(allows, our_lines, lines)), (written, lines)
        compared.add(name)
        read += [*ours.values(), *(word for line in our_lines for word in line)]
    assert compared == set(names)
    assert sum(not it.unknown for it in read) > 0.8 * len(read)
