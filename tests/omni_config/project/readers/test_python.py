"""What is read of a Python file is what it would run, or unknown."""

import subprocess
from textwrap import dedent
from unittest import mock

import pytest

from tests.omni_config.project.repositories import MISSPELT, MODEL, check, listed, run

HEAD = f"import asyncio, json, os, shlex, subprocess, sys\nfrom pathlib import Path\nMODEL = '{MODEL}'\n"
START = "['vllm', 'serve', MODEL, '--omni']"
# Each program, and the words after `--omni` that are read. A conditional one ends in `?`.
LISTS = {
    "a literal": (f"subprocess.run({START} + ['--port', str(80)])", "--port 80"),
    "an alias": (f"from subprocess import Popen as start\nstart(args=[*{START}, '-a'])", "-a"),
    "a module": ("subprocess.run([sys.executable, '-m', 'vllm.entrypoints.cli.main', 'serve', '--omni', '-a'])", "-a"),
    "a wrapper": (f"subprocess.call(['nohup', *{START}, '-a'])", "-a"),
    "additions": (
        f"c = {START}\nc += ['-a']\nc.append('-b')\nc.extend(('-c',))\nc = c + ['-d']\nsubprocess.run(c)",
        "-a -b -c -d",
    ),
    "a later addition": (f"c = {START}\nsubprocess.run(c)\nc.append('-a')", ""),
    "a condition": (f"c = {START}\nif sys.argv:\n    c += ['-a', '1']\nsubprocess.run(c)", "-a? 1?"),
    "the same branch": (f"c = {START}\nif sys.argv:\n    c += ['-a']\n    subprocess.run(c)", "-a"),
    "a choice": (f"subprocess.run({START} + (['-a'] if sys.argv else []))", "-a?"),
    "a loop": (f"c = {START}\nfor _ in 'a':\n    subprocess.run(c)\n    c.append('-a')", "-a?"),
    "a parameter hides a constant": (f"P = '1'\ndef f(P):\n    subprocess.run({START} + ['-a', P])\nf('2')", "-a P"),
    "two values": (f"p = '1'\nif sys.argv:\n    p = '2'\nsubprocess.run({START} + ['-a', p])", "-a p"),
    "a global": (f"p = '1'\ndef f():\n    global p\n    p = '2'\nf()\nsubprocess.run({START} + ['-a', p])", "-a p"),
    "a function changes it": (f"c = {START}\ndef f(x):\n    x.append('-a')\nf(c)\nsubprocess.run(c)", "*c"),
    "an item is replaced": (f"c = {START} + ['-a']\nc[4] = '-b'\nsubprocess.run(c)", None),
    "an item is removed": (f"c = {START} + ['-a']\nc.remove('-a')\nsubprocess.run(c)", None),
    "printing changes nothing": (f"c = {START}\nprint(' '.join(c), c)\nsubprocess.run(c)", ""),
    "it is returned": (
        f"def f():\n    c = {START}\n    c += ['-a']\n    return c\nsubprocess.run(f() + ['-b'])",
        "-a *c",
    ),
    "json": (f"subprocess.run({START} + ['-a', json.dumps({{'0': [1, None]}})])", '-a {"0": [1, null]}'),
    "shlex": ("subprocess.run(shlex.split(f'vllm serve {MODEL} --omni -a \"b\"'))", "-a b"),
    "split": ("subprocess.run('vllm serve m --omni -a'.split())", "-a"),
    "after wide characters": (f"é = '日本語'; subprocess.run({START} + [é])", "日本語"),
}
LINES = {
    "a shell": (
        "subprocess.run(f'A=1 vllm serve {MODEL} --omni --port {os.getpid()} > log', shell=True)",
        "--port os.getpid(...)",
    ),
    "system": ("c = 'vllm serve m --omni'\nc += ' -a'\nos.system(c)", "-a"),
    "joined": (f"os.system(' '.join({START} + ['-a']))", "-a"),
    "quoted": (f"os.system(shlex.join({START} + ['-a', 'b c']))", "-a b c"),
    "format": ("os.system('vllm serve {} --omni -a {x}'.format(1, x=2))", "-a {x}"),
    "percent": ("os.system('vllm serve m --omni -a %d' % 1)", "-a %d"),
    "asyncio": (f"asyncio.create_subprocess_exec(*{START}, '-a')", "-a"),
    "exec": (f"os.execvp('vllm', {START} + ['-a'])", "-a"),
    "a comparison": (f"assert sys.argv == {START}", None),
    "a text that is only printed": ("print('vllm serve m --omni -a')", None),
    "a string without a shell": ("subprocess.run('vllm serve m --omni -a')", None),
}


def after_omni(words):
    return words[[getattr(word, "value", word) for word in words].index("--omni") + 1 :]


@pytest.mark.parametrize("name", LISTS | LINES)
def test_commands(commands, name):
    program, expected = (LISTS | LINES)[name]
    found = [after_omni(it.arguments) for it in commands("a.py", HEAD + program)]
    shown = [" ".join(word.shown + ("?" if word.is_optional else "") for word in words) for words in found]
    assert shown == ([] if expected is None else [expected])


@pytest.mark.parametrize("name", LISTS)
def test_what_is_certain_is_what_python_passes(commands, name):
    program, passed = HEAD + LISTS[name][0], []

    def record(args):
        passed.append(after_omni(list(args)))

    with mock.patch.multiple(subprocess, run=record, call=record, Popen=record):
        exec(program, {})
    for command in commands("a.py", program):
        words = after_omni(command.arguments)
        certain = [word.value for word in words if word.known and not word.is_optional]
        assert [word for word in passed[0] if word in certain] == certain
        assert len(certain) < len(words) or certain == passed[0]


OMNI = f"from vllm_omni import AsyncOmni, Omni\nMODEL = '{MODEL}'\n"
CALLS = {
    "a typo": ("Omni(MODEL, max_num_seq=16)", ["warning unknown-keyword a.py:3:13"]),
    "a typo with an unknown value": (
        "def f(n):\n  AsyncOmni(model=MODEL, max_num_seq=n)",
        ["warning unknown-keyword a.py:4:26", "note known-at-run-time a.py:4:26"],
    ),
    "a diffusion stage refuses it": ("Omni('Qwen/Qwen-Image', max_num_seq=1)", ["error unknown-keyword a.py:3:25"]),
    "a removed keyword in a dict": (
        "o = {'model': MODEL}\no['log_requests'] = True\nOmni(**o)",
        ["error unknown-keyword a.py:4:3"],
    ),
    "a key that may be taken out": (
        "o = dict(log_requests=True)\no.pop('log_requests')\nOmni(MODEL, **o)",
        ["note known-at-run-time a.py:5:15"],
    ),
    "a keyword has the fate of its flag": ("Omni(MODEL, tensor_parallel_size=2)", ["error device-count a.py:3:13"]),
    "further keywords may mend it": (
        "def f(**more):\n  Omni(MODEL, tensor_parallel_size=2, **more)",
        ["note known-at-run-time a.py:4:41"],
    ),
    "a stage's key": (
        "Omni(MODEL, stage_overrides={\n'1': {'seed': input(),\n'sede': 1}})",
        ["note known-at-run-time a.py:4:7", "error unknown-key a.py:5:1"],
    ),
    "a server's flag": ("Omni(MODEL, port=80)", ["warning inert-flag a.py:3:13"]),
    "what the constructor reads": ("Omni(MODEL, log_stats=True, output_modalities=['audio'], seed=None)", []),
    "a file beside it": (
        "from pathlib import Path\nOmni(MODEL, deploy_config=str(Path(__file__).resolve().parent / 'd' / 'a.yaml'))",
        ["error unknown-key d/a.yaml:3:33"],
    ),
    "a file that it may write": ("Omni(MODEL, deploy_config='b/c.yaml')", ["note known-at-run-time a.py:3:13"]),
    "an expected failure": (
        "import pytest\nwith pytest.raises(TypeError):\n  Omni(MODEL, log_requests=1)\nOmni(MODEL)",
        [],
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_calls(write, name):
    write({"a.py": OMNI + CALLS[name][0], "d/a.yaml": MISSPELT})
    assert check("a.py") == CALLS[name][1]


def test_only_the_engines_classes_count(write):
    program = f"""
        import vllm_omni.entrypoints.omni as engine
        from elsewhere import Omni
        Omni(model="{MODEL}")
        engine.Omni(model="{MODEL}")
    """
    write({"a.py": program})
    assert listed("line", "pipeline") == [(4, "qwen3_tts")]


def test_every_command_takes_a_call(write):
    write({"a.py": OMNI + "Omni(MODEL, max_num_seqs=7, active_stream_window=2, max_num_seq=1)"})
    assert "max_num_seqs: 7" in run("explain", "max_num_seqs", "a.py").stdout
    assert "max_num_seqs: 7" in run("render", "a.py:3", "--format=deploy").stdout
    assert "did you mean `max_num_seqs`?" in run("check").stdout


def test_a_manual_may_show_a_call(write):
    write({"a.md": f"```python\n{OMNI}Omni(MODEL, max_num_seq=1)\n```\n"})
    assert check("a.md") == ["warning unknown-keyword a.md:4:13"]


@pytest.mark.parametrize("saved", ["\ufeff{}", "{}\r\n", "# coding: latin-1\n\f\n{}"])
def test_as_people_save_it(write, saved):
    text = saved.format(OMNI + "Omni(MODEL, max_num_seq=16)")
    write({"a.py": (text.replace("\n", "\r\n").replace("\r\r", "\r") if "\r" in text else text).encode()})
    assert [it.split()[1] for it in check()] == ["unknown-keyword"]


@pytest.mark.parametrize("broken", ["Omni(", "x = " + "(" * 500 + ")" * 500, "x = " + "1 + " * 9000 + "1"], ids=len)
def test_a_file_that_does_not_parse(write, broken):
    write({"a.py": OMNI + "Omni()\n" + broken})
    assert [it.split()[:2] for it in check()] == [["note", "skipped-file"]]
    assert run("check", "a.py").exit_code == 1


def test_values_that_multiply_are_cut_off(write):
    doubling = "".join(f"a{n + 1} = a{n} + a{n}\n" for n in range(60))
    write({"a.py": f"{OMNI}a0 = ['x']\n{doubling}Omni(MODEL, stage_overrides=a60)"})
    assert [it.split()[0] for it in check()] == ["note"]


def test_no_credential_is_shown(write):
    program = f"""
        import os, subprocess
        API_KEY = "zq7"
        subprocess.run(["vllm", "serve", "{MODEL}", "--omni", "--hf-token", os.getenv("T", "zq7"), "--seed", API_KEY])
    """
    write({"a.py": dedent(program)})
    assert "zq7" not in run("check").output + run("render", "a.py").output + run("check", "--list").output
