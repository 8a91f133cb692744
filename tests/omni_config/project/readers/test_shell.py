import pytest

from omni_config import ConfigError
from omni_config.project.filesystem import Missing
from tests.omni_config.project.readers.shown import place_of, shown

SERVE = "vllm serve m --omni"


@pytest.mark.parametrize(
    "script",
    [
        SERVE,
        f"exec env -u X A=1 nohup {SERVE} > log 2>&1 &",
        f"srun -N1 --gres=gpu:2 uv run --python 3.12 {SERVE} | tee log",
        f"sudo -E timeout 60 conda run -n omni {SERVE}",
        f"bash -euo pipefail -c '{SERVE}'",
        'M=m; sh -lc "cd /x && vllm serve $M --omni"',
        f"tmux new -d -s omni '{SERVE}'",
        f"sbatch --wrap='{SERVE}'",
        f"ssh gpu-1 '{SERVE}'",
        f"apptainer exec --nv omni.sif {SERVE}",
        f"docker exec -it box bash -c '{SERVE}'",
        f"docker run --rm -it --gpus all -p 1:1 $MORE --ipc=host vllm/vllm-omni:v0.30.0 {SERVE}",
        f'docker run -d --name vllm "$IMAGE" {SERVE}',
        "docker run --entrypoint vllm some/image serve m --omni",
        "docker run vllm/vllm-openai:latest m --omni",
        f"bash <<'END'\n{SERVE}\nEND",
        f'CMD="{SERVE}"; echo "$CMD"; eval "$CMD"',
        f'CMD="{SERVE}"; $CMD',
        'CMD=(vllm serve\n  # the model\n  m)\nCMD+=(--omni)\n"${CMD[@]}"',
        '"$VENV/bin/vllm" serve m --omni',
        "$VLLM serve m --omni",
        "${VLLM:-vllm} serve m --omni",
        "vllm-omni serve m --omni",
        "python3 -u -m vllm_omni.entrypoints.cli.main serve m --omni",
        "$PYTHON -m vllm.entrypoints.cli.main serve m --omni",
        "python -m vllm_omni.entrypoints.openai.api_server m --omni",
        "uv run -m vllm_omni.entrypoints.cli.main serve m --omni",
        f"retry 3 {SERVE}",
        "python -m omni_launch serve m --omni",
        "vllm serve m > log --omni",
        "vllm serve m --om\\\nni",
        f"if true; then\n  {SERVE}\nfi",
        f"case $1 in start) {SERVE};; esac",
        f"while true; do ({SERVE}) || sleep 1; done",
        f"cd /x && source venv/bin/activate && {SERVE} &> log",
        f"start() {{ {SERVE}; }}",
        'start() { local model=$1; shift; vllm serve "$model" "$@"; }\nstart m --omni',
        f'run() {{ echo "+ $*"; "$@"; }}\nrun {SERVE}',
        f"PID=$({SERVE} & echo $!)",
        f"again() {{ {SERVE}; again; }}; again",
        f"# Démarre 模型\necho é; {SERVE}",
    ],
)
def test_finds_the_command(commands, script):
    assert [shown(it) for it in commands("serve.sh", script)] == ["m --omni"]


@pytest.mark.parametrize(
    "script",
    [
        f"# {SERVE}",
        f"echo {SERVE}",
        f'echo "{SERVE}"',
        f"sudo echo {SERVE}",
        f'pkill -f "{SERVE}"',
        f"log {SERVE}",
        f"cat <<END\n{SERVE}\nEND",
        f'USAGE="{SERVE}"',
        "vllm serve m",
        'vllm serve m "$@"',
        "vllm bench serve --omni",
        "vllm serve --omni --help",
        "python client.py vllm_omni serve --omni",
        "docker run vllm/vllm-omni:v0.30.0 bash",
        "docker run vllm/vllm-openai --model m",
        "if then ((( '",
    ],
)
def test_finds_nothing_else(commands, script):
    assert commands("serve.sh", script) == []


@pytest.mark.parametrize(
    ("before", "words", "expected"),
    [
        ("", '--port "${PORT:-80}" ${A:-${B:-b}}', "--port 80 b"),
        ("PORT=1", '--port "${PORT:-80}" --x=$PORT', "--port 1 --x=1"),
        (': "${PORT:=80}"', "$PORT", "80"),
        ("", '$1 "$(nproc)" $((1+1)) "$@" "${X:-}"', "<$1> <$(nproc)> <$((1+1))> <$@> <${X:-}>"),
        ("A='--x  1'", '$A "$A"', "--x 1 '--x  1'"),
        ("A=; B=()", '$A "${B[@]}" ""', "''"),
        ("A=(x 'y z')", '"${A[@]}" "${A[*]}" ${A[1]}', "x 'y z' 'x y z' y z"),
        ("A=(x)", '${A[@]+"${A[@]}"}', "x"),
        ("N=2", r""""{\"a\":$N}" '{"a":'$N'}' a\ b""", """{"a":2} {"a":2} 'a b'"""),
        ("A=a; B=b", '"$A $B"', "'a b'"),
        ("M=org/name.v1", "${M##*/} ${M%.*} ${M/a/b}", "name.v1 org/name <${M/a/b}>"),
        ("K=1", '${K:+--key "$K"} ${U:+--user "$U"}', "--key 1 [--user] [<$U>]"),
        ("J=$(cat <<END\n{}\nEND\n)", '"$J"', "{}"),
        ("if a; then N=1; else N=2; fi", "$N", "<$N>"),
        ("N=1; if a; then N=2; fi", "$N", "<$N>"),
        ("N=1; if a; then N=2; exit; fi", "$N", "1"),
        ("N=1; while a; do case $1 in -n) N=$2;; esac; done", "$N", "1"),
        ("N=1; read -r N", "$N", "<$N>"),
        ("N=1; for N in 2 3; do :; done", "$N", "<$N>"),
        ("N=1; (N=2)", "$N", "1"),
        ("A=(--x); [ -n a ] && A+=(--y 1)", '"${A[@]}"', "--x [--y] [1]"),
        ("if a; then A=(--x 1); else A=(--x 2); fi", '"${A[@]}"', "[--x] [1] [--x] [2]"),
        ('A="--x"; if a; then A="$A --y"; fi', "$A", "--x [--y]"),
        ("set -e; set -- a b; shift", '"$@"', "b"),
        ("", "{{ port }}", "<{{ port }}>"),
    ],
)
def test_expands_words(commands, before, words, expected):
    (command,) = commands("serve.sh", f"{before}\n{SERVE} {words}")
    assert shown(command) == f"m --omni {expected}"


def test_a_word_is_placed_where_it_was_written(commands):
    (command,) = commands("serve.sh", 'A="é --first"\nbash -c "vllm serve m --omni \\\n   --second $A"\n')
    assert place_of(command, "--first") == ("serve.sh", 1, 6)
    assert place_of(command, "--second") == ("serve.sh", 3, 4)
    assert command.place[:3] == ("serve.sh", 2, 10)


def test_a_function_gives_a_command_for_each_call(commands):
    found = commands("serve.sh", 'up() { vllm serve "$1" --omni; }\nup a\nup b')
    assert [shown(it) for it in found] == ["a --omni", "b --omni"]


@pytest.mark.parametrize(
    "path",
    [
        "deploy/a.yaml",
        "../deploy/a.yaml",
        "$HERE/../deploy/a.yaml",
        "$(dirname $0)/../deploy/a.yaml",
        "$PWD/deploy/a.yaml",
    ],
)
def test_finds_files_of_the_repository(commands, tmp_path, path):
    script = f'HERE="$(cd "$(dirname "${{BASH_SOURCE[0]}}")" >/dev/null && pwd)"\nvllm serve "{path}" --omni'
    (command,) = commands("bin/serve.sh", script, {"deploy/a.yaml": ""})
    assert command.surroundings.files.find(command.arguments[0].value) == str(tmp_path / "deploy/a.yaml")


def test_follows_other_scripts(commands):
    others = {"env.sh": "MODEL=m", "inner.sh": 'exec vllm serve "$@" --omni'}
    (command,) = commands("outer.sh", 'source "$(dirname "$0")/env.sh"\n./inner.sh $MODEL', others)
    assert (shown(command), command.place.file, command.callers[0][:2]) == ("m --omni", "inner.sh", ("outer.sh", 2))


def test_knows_the_files_that_the_script_writes(commands):
    script = f"N=1\ncat > a.yaml <<END\n  n: $N\nEND\nenvsubst -o b.yaml\necho c.yaml\n{SERVE}"
    files = commands("serve.sh", script)[0].surroundings.files
    assert files.find("a.yaml").value == "  n: 1\n"
    assert files.find("b.yaml") is None
    assert isinstance(files.find("c.yaml"), Missing)


def test_reads_what_docker_run_gives_the_container(commands, tmp_path):
    script = f"""docker run --gpus '"device=2,3"' -e A=1 -v "$(pwd)/conf:/c:ro" vllm/vllm-omni-rocm:v0.28.0 {SERVE}"""
    around = commands("serve.sh", script, {"conf/a.yaml": ""})[0].surroundings
    assert around.files.find("/c/a.yaml") == str(tmp_path / "conf/a.yaml")
    assert (around.gpus.number, around.platform, around.pin.version) == (2, "rocm", "0.28.0")
    assert around.environment["A"].value == "1"


def test_reads_the_gpus_and_the_release_of_a_batch_job(commands):
    around = commands("job.sbatch", f"#SBATCH --gres=gpu:h100:4\npip install 'vllm-omni==0.26.0'\n{SERVE}")[
        0
    ].surroundings
    assert (around.gpus.number, around.gpus.stated_at.line, around.pin.version) == (4, 1, "0.26.0")


@pytest.mark.parametrize("line", [" \\\n  # --a \\\n", " \\ \n", "\n"])
def test_notices_flags_that_are_cut_off(commands, line):
    assert commands("serve.sh", f"{SERVE}{line}  --port 1")[0].cut_off.value == "--port"


@pytest.mark.parametrize(
    "script",
    [
        "A=xx\n" + "A=$A$A\n" * 60,
        "A=(x)\n" + 'A+=("${A[@]}")\n' * 60,
        "( " * 500 + "a" + " )" * 500,
        "echo " + "${A:-" * 5000 + "}" * 5000,
        "f0() { :; }\n" + "".join(f"f{n + 1}() {{ f{n}; f{n}; }}\n" for n in range(25)) + "f25",
    ],
    ids=["text", "array", "subshells", "defaults", "calls"],
)
def test_refuses_past_a_limit(commands, script):
    with pytest.raises(ConfigError, match="limit-exceeded"):
        commands("serve.sh", script)


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ('$([ "$FAST" = 1 ] && echo "--no-async-chunk")', "[--no-async-chunk]"),
        ("$(test -n x && echo --seed 7 || true)", "[--seed] [7]"),
        ("$([ -n x ] && echo --a || echo --b)", "<$([ -n x ] && echo --a || echo --b)>"),
    ],
)
def test_a_flag_that_a_test_guards_is_optional(commands, added, expected):
    (command,) = commands("a.sh", f"{SERVE} {added}")
    assert shown(command) == f"m --omni {expected}"


@pytest.mark.parametrize(
    ("script", "found"),
    [
        (f'unit() {{ printf "%s" "[Service]\nExecStart={SERVE}"; }}\nunit\nunit > a.service', 1),
        (f'echo "[Service]\nExecStart={SERVE}" | sudo tee a.service', 1),
        (f'echo "#!/bin/sh\n{SERVE}" > start.sh', 1),
        (f'echo "#!/bin/sh\n{SERVE}"', 0),
        (f'echo "Now run:\n{SERVE}" > log', 0),
    ],
)
def test_a_file_that_is_written_with_echo(commands, script, found):
    assert list(map(shown, commands("a.sh", script))) == ["m --omni"] * found


@pytest.mark.parametrize(
    ("before", "names"),
    [
        ("A=1; declare -rx B=2;", "B"),
        ("A=1; set -ea; source vars; set +o allexport; C=3;", "B"),
        ("export A=1 B=2; env -u A C=3", "BC"),
        ("export A=1 B=2; env --unset=B", "A"),
        ("export A=1; env -i B=2", "B"),
    ],
)
def test_which_variables_reach_the_command(commands, before, names):
    (command,) = commands("a.sh", f"{before} {SERVE}", {"vars": "B=2\n"})
    assert sorted(command.surroundings.environment) == list(names)


@pytest.mark.parametrize(
    "between",
    [
        "source /etc/site.env",
        'eval "$(site-tool env)"',
        "export $(xargs < .env)",
        "source /opt/lib.sh; N=1; configure",
        "alias x=y; N=1",
        'if [ "$N" = 1 ]; then exec other; exit; fi',
    ],
)
def test_what_is_not_modelled_makes_a_variable_unknown(commands, between):
    (command,) = commands("a.sh", f"N=1\n{between}\n{SERVE} $N")
    assert shown(command) == "m --omni <$N>"


@pytest.mark.parametrize(
    "wrapper", ["sudo", "dotenv run", "uv run --env-file x", "srun --export=NONE", "/entrypoint.sh"]
)
def test_a_wrapper_may_change_the_variables(commands, wrapper):
    (command,) = commands("a.sh", f"export A=1\n{wrapper} {SERVE}")
    assert command.surroundings.environment["A"].known is None


@pytest.mark.parametrize(
    "before", ["perl -pi -e s/1/2/ a.yaml", "cat >> a.yaml <<E\nx\nE", "{ echo x; } > a.yaml", "[ -d b ] && cd b"]
)
def test_a_file_that_may_be_another_is_out_of_sight(commands, before):
    (command,) = commands("a.sh", f"{before}\n{SERVE}", {"a.yaml": "", "b/a.yaml": ""})
    assert command.surroundings.files.find("a.yaml") is None
