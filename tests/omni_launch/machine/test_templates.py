"""Warm starts, with a few lines of Python in the place of the engine's imports."""

import json
import os
import signal
import sys

import psutil
import pytest

from omni_launch.contracts.spec import ProcessSpec
from omni_launch.machine import templates
from omni_live.warm import client
from omni_live.warm.template import TITLE
from tests.engine.deployment import is_alive, wait_for

MARK = "import sys; sys.imported_by = os.getpid()\n"
SAY_HOW = "print('warm' if hasattr(sys, 'imported_by') else 'cold')"
SPAWN = """
import multiprocessing
child = multiprocessing.get_context("spawn").Process(target=exec, args=["import os, sys, time\\n" + sys.argv[1]])
child.start()
child.join()
print(child.exitcode)
"""
DESCRIBE = """
import json, resource, tempfile
def shown(name):
    return open(f"/proc/self/{name}").read().rstrip("\\0").split("\\0")
folder = os.environ["TMPDIR"]
unique = ("TMPDIR", "OMNI_LAUNCH_ROLE_ID", "LC_CTYPE")
print(json.dumps({
    "parent": os.getppid(),
    "leads its session": os.getsid(0) == os.getpid(),
    "cwd": os.getcwd(),
    "argv": sys.argv,
    "shown argv": shown("cmdline"),
    "env": {name: value for name, value in os.environ.items() if name not in unique},
    "shows its marker": f"OMNI_LAUNCH_ROLE_ID={os.environ['OMNI_LAUNCH_ROLE_ID']}" in shown("environ"),
    "uses its folder": tempfile.gettempdir() == folder,
    "file limits": resource.getrlimit(resource.RLIMIT_NOFILE),
    "input": sys.stdin.read(),
}))
sys.exit(7)
"""


def living_templates():
    return [child for child in psutil.Process().children() if is_alive(child) and child.cmdline()[:1] == [TITLE]]


def the_template():
    """For a moment, a fork of it looks the same."""
    return wait_for(lambda: found[0] if len(found := living_templates()) == 1 else None, "one template to be left")


def test_a_fork_cannot_be_told_from_a_new_process(roles, tmp_path, monkeypatch):
    imports = "import tempfile; tempfile.gettempdir()"
    roles.run("pass", imports=imports)
    monkeypatch.chdir(tmp_path)
    env = {"STANDIN_IMPORTS": imports, "OWN": "é = $HOME\n", "CUDA_VISIBLE_DEVICES": "3"}
    warm, cold = (roles.run(DESCRIBE, "two words", "ü", imports=each, env=env) for each in (imports, None))
    assert (warm.notes, warm.latest.exit_code) == ([], 7)
    assert json.loads(warm.output[0]) == json.loads(cold.output[0])


def test_roles_and_their_spawns_share_one_import(roles):
    show = "print(sys.imported_by, os.getppid())"
    role = roles.run(f"{show}\n{SPAWN}", f"{show}; sys.exit(3)", imports=MARK)
    other = roles.run(show, imports=MARK)
    template = the_template()
    assert role.output == [f"{template.pid} {os.getpid()}", f"{template.pid} {role.pid}", "3"]
    assert other.output == role.output[:1]


def test_a_fork_has_what_the_imports_set_and_printed(roles, monkeypatch):
    imports = "os.environ.setdefault('CHOSEN', 'by import'); del os.environ['DROPPED']; print('a warning')"
    monkeypatch.setenv("DROPPED", "1")
    role = roles.run("print(os.environ['CHOSEN'], 'DROPPED' in os.environ)", imports=imports)
    assert role.output == ["a warning", "by import False"]


def test_a_file_that_the_imports_keep_open_survives_a_spawn(roles, tmp_path):
    imports = f"{MARK}sys.log = open({str(tmp_path / 'log')!r}, 'a')"
    role = roles.run(SPAWN, "print('from the child', file=sys.log, flush=True)", imports=imports)
    assert (role.output, (tmp_path / "log").read_text()) == (["0"], "from the child\n")


def test_a_spawned_process_is_recognised_and_stopped_with_its_role(roles):
    role = roles.start(SPAWN, "print('up'); time.sleep(60)", imports=MARK)
    roles.wait(lambda: role.output)
    roles.wait(lambda: len(role.latest.members) == 5)
    assert sorted(member.kind for member in role.latest.members) == ["engine", "leader", "other", "other", "tracker"]
    processes = [psutil.Process(member.pid) for member in role.latest.members]
    roles.host.stop(["role-0"], 1)
    roles.wait(lambda: role.latest.phase == "gone")
    assert not any(map(is_alive, processes))
    assert roles.run(SAY_HOW, imports=MARK).output == ["warm"]


@pytest.mark.parametrize(
    ("imports", "env", "reason"),
    [
        ("os.getenv('LEVEL')", {"LEVEL": "1"}, "it has another LEVEL than the engine was imported with"),
        ("'LEVEL' in os.environ", {"LEVEL": ""}, "it has another LEVEL"),
        ("", {"OMP_STACKSIZE": "1M"}, "it has another OMP_STACKSIZE"),
        ("", {"CUDA_VISIBLE_DEVICES": ""}, "changes whether any GPU is visible"),
        ("", {"LARGE": "x" * 100_000}, "environment is too long"),
        ("raise ImportError('no torch')", {}, "importing the engine failed (ImportError: no torch)"),
        ("os.abort()", {}, "the template or its fork ended"),
        (
            "import threading, time; threading.Thread(target=time.sleep, args=[60], name='poller').start()",
            {},
            "the imports left threads running (poller)",
        ),
    ],
)
def test_a_role_starts_cold_and_says_why(roles, imports, env, reason):
    role = roles.run(SAY_HOW, imports=MARK + imports, env=env)
    (note,) = role.notes
    assert note.startswith("role-0 starts cold, because ")
    assert reason in note
    assert role.output[-1] == "cold"


def test_a_variable_that_the_imports_only_copied_may_differ(roles, monkeypatch):
    monkeypatch.setenv("COPIED", "one")
    copies = "os.environ.copy(); list(os.environ.items()); dict(os.environ)\nfor key in os.environ: os.environ[key]"
    role = roles.run(SAY_HOW, imports=MARK + copies, env={"COPIED": "another"})
    assert (role.output, role.notes) == (["warm"], [])


def test_a_spawn_starts_cold_and_says_why(roles):
    role = roles.run(f"os.environ['LEVEL'] = '1'\n{SPAWN}", SAY_HOW, imports=f"{MARK}os.getenv('LEVEL')")
    assert "a child process starts cold, because it has another LEVEL" in role.output[0]
    assert role.output[1:] == ["cold", "0"]


def test_a_program_of_another_python_starts_cold(roles):
    spec = ProcessSpec("other", ("true",), template_env={})
    assert roles.host.prepare(spec) is None
    roles.host.start(spec)
    assert "belongs to another Python" in roles.host.poll(False)["other"].notes[0]


def test_changed_code_is_imported_again(roles, tmp_path):
    source = tmp_path / "package.py"
    source.write_text("VERSION = 1")
    load = f"import sys; sys.path.append({str(tmp_path)!r}); import package\n"
    code = f"{load}print(package.VERSION); {SAY_HOW}"
    assert roles.run(code, imports=MARK + load).output == ["1", "warm"]
    source.write_text("VERSION = 22")
    role = roles.run(code, imports=MARK + load)
    assert role.output == ["22", "cold"]
    assert f"{source} has changed" in role.notes[0]
    assert roles.run(code, imports=MARK + load).output == ["22", "warm"]


def test_a_killed_template_takes_no_role_with_it_and_is_replaced(roles):
    role = roles.start("time.sleep(60)", imports=MARK)
    template = the_template()
    template.kill()
    wait_for(lambda: not is_alive(template), "the template to die")
    assert roles.run(SAY_HOW, imports=MARK).output == ["warm"]
    assert role.latest.exit_code is None
    roles.wait(lambda: not template.is_running())  # Nor does it stay as a zombie.
    os.kill(role.pid, signal.SIGKILL)
    roles.wait(lambda: role.latest.exit_code == -signal.SIGKILL)


def test_a_template_that_answers_too_late_starts_no_second_copy(roles, tmp_path, monkeypatch):
    roles.run("pass", imports=MARK)
    template = the_template()
    template.suspend()
    monkeypatch.setattr(client, "ANSWER_WAIT", 0.1)
    role = roles.run(f"open({str(tmp_path / 'ran')!r}, 'a').write('once')", imports=MARK)
    assert "gave no answer" in role.notes[0]
    template.resume()
    wait_for(lambda: not is_alive(template), "the dropped template to exit")
    assert (tmp_path / "ran").read_text() == "once"


def test_imports_that_never_end_are_given_up(roles, monkeypatch):
    monkeypatch.setattr(templates, "IMPORT_LIMIT", 0.2)
    role = roles.run(SAY_HOW, imports="import time; time.sleep(60)")
    assert "the imports took more than 0.2 s" in role.notes[0]
    roles.wait(lambda: not living_templates())


def test_closing_ends_a_template_that_is_still_importing(roles):
    spec = ProcessSpec("role", (sys.executable,), template_env={"STANDIN_IMPORTS": "import time; time.sleep(60)"})
    assert roles.host.prepare(spec) == "the engine's imports"
    wait_for(living_templates, "the template")
    assert roles.host.close() == []
    assert living_templates() == []
