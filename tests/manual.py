"""Follows a page of the manual as a reader would. `python -m tests.manual PAGE...` brings its transcripts up to date.

A block that starts with a file's name is that file, without that line. The commands of a `console` block are run and
their output is shown. A guide's `sh` blocks must succeed, and its `shell` blocks need a cluster, so they are not run.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
NEED_THE_ENGINE = ("rehearse.md", "serve-and-change.md", "make-it-faster.md")
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\S+\.(?:yaml|toml|sh|py|log))\n")
AUTHOR = {f"GIT_{who}_{what}": "reader" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def follow(page, folder, **variables):
    """The page with the output that its commands give now."""
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "FORCE_COLOR", "PORT")}
    env |= AUTHOR | {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}"} | variables

    def run(*command, errors=None):
        # Not a pipe, which a server in the background would hold open.
        with tempfile.NamedTemporaryFile("a+") as output:
            code = subprocess.run(command, cwd=folder, env=env, stdout=output, stderr=errors).returncode
            return code, Path(output.name).read_text()

    def followed(block):
        language, text = block.groups()
        if name := FILE_NAME.match(text):
            (folder / name[1]).parent.mkdir(exist_ok=True)
            (folder / name[1]).write_text(text[name.end() :])
        elif language == "console":
            commands = re.findall(r"^\$ (.*)", text, re.MULTILINE)
            return "```console\n" + "".join(f"$ {it}\n{run('bash', '-c', it)[1]}" for it in commands) + "```"
        elif language == "python" or (language == "sh" and page.parent.name == "guides"):
            code, output = run(
                *(("bash", "-ec") if language == "sh" else ("python", "-c")), text, errors=subprocess.STDOUT
            )
            assert code == 0, f"{text}\n{output}"
        return block[0]

    return BLOCK.sub(followed, page.read_text())


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            page.write_text(follow(page, Path(scratch), HF_HUB_OFFLINE="1"))
