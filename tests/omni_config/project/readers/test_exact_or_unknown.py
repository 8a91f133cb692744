"""The constructs that the readers of containers model, and what any other makes unknown."""

import os

import pytest

from omni_config.project.filesystem import Missing
from omni_config.project.words import Text
from tests.omni_config.project.readers.shown import shown
from tests.omni_config.project.repositories import MODEL, OMNI, STAGES, TTS, check, listed, run

IMAGE = "vllm/vllm-omni:v0.30.0"
SERVE = "vllm serve m --omni"
MISSING, UNKNOWN = "missing", "unknown"


def seen(command, path, root):
    found = command.surroundings.files.find(path)
    if isinstance(found, str):
        return os.path.relpath(found, root)
    return found.value if isinstance(found, Text) else MISSING if isinstance(found, Missing) else UNKNOWN


def pod(container, pod="", kind="Pod"):
    return f"kind: {kind}\nspec: {{{pod} containers: [{{image: '{IMAGE}', {container}}}]}}\n"


@pytest.mark.parametrize(
    ("lines", "a", "b"),
    [
        ("", "conf/a.yaml", MISSING),
        ("RUN apt-get update && DEBIAN=1 apt-get install -y 'a;b' 2>&1 && pip install x", "conf/a.yaml", MISSING),
        ("RUN echo 'a: 1' > /app/b.yaml", "conf/a.yaml", UNKNOWN),
        ("RUN cat > /app/b.yaml <<'END'\nb\nEND", "conf/a.yaml", "b\n"),
        ("RUN python3 render.py", UNKNOWN, UNKNOWN),
        ("RUN sed -i s/a/b/ /app/*", UNKNOWN, UNKNOWN),
        ("RUN echo $(make)", UNKNOWN, UNKNOWN),
        ('RUN ["make"]', UNKNOWN, UNKNOWN),
        ("RUN <<END\n#!/usr/bin/env python3\necho = 1\nEND", UNKNOWN, UNKNOWN),
        ("RUN make\nCOPY conf/ /app/", "conf/a.yaml", UNKNOWN),
        ("ADD https://example.org/a.yaml /app/", UNKNOWN, MISSING),
        ("ADD https://example.org/x /app/b.yaml", "conf/a.yaml", UNKNOWN),
        ("ADD conf.tar.gz /app/", UNKNOWN, UNKNOWN),
        ("COPY --from=other/image /etc /app", UNKNOWN, UNKNOWN),
        ("COPY --from=other/image /uv /bin/", "conf/a.yaml", MISSING),
        ("COPY --from=first /out/c.yaml /app/b.yaml", "conf/a.yaml", "other.yaml"),
        ("COPY --from=0 /out /app", UNKNOWN, UNKNOWN),
        ("COPY --parents other.yaml /app/", UNKNOWN, UNKNOWN),
        ("COPY other.yaml $PLACE", UNKNOWN, UNKNOWN),
        ("COPY other.yaml b.yaml", "conf/a.yaml", UNKNOWN),
        ("VOLUME /app", "conf/a.yaml", UNKNOWN),
        ("ARG X=1\nCOPY <<-END /app/b.yaml\n\t$X \\$X '$X'\n\tEND", "conf/a.yaml", "1 $X '1'\n"),
        ("ARG X=1\nCOPY <<'b.yaml' /app/\n$X\nb.yaml", "conf/a.yaml", "$X\n"),
        ("COPY <<END /app/a.yaml\n$X\nEND", UNKNOWN, MISSING),
        ("FUTURE instruction", UNKNOWN, UNKNOWN),
    ],
)
def test_the_files_of_an_image(commands, tmp_path, lines, a, b):
    text = f"FROM alpine AS first\nCOPY other.yaml /out/c.yaml\nFROM {IMAGE}\nCOPY conf/ /app/\n{lines}\nCMD {SERVE}"
    (command,) = commands("Dockerfile", text, {"conf/a.yaml": "", "other.yaml": ""})
    assert (seen(command, "/app/a.yaml", tmp_path), seen(command, "/app/b.yaml", tmp_path)) == (a, b)


def test_a_base_image_of_the_site_may_have_any_file(commands, tmp_path):
    (command,) = commands("Dockerfile", f"FROM example.org/base\nCOPY . /app\nCMD {SERVE}")
    assert seen(command, "/app/a.yaml", tmp_path) == UNKNOWN


def test_a_dockerfile_in_a_folder_may_be_built_from_the_root(commands, tmp_path):
    (command,) = commands("docker/Dockerfile", f"FROM python\nCOPY . /app\nCMD {SERVE}", {"a.yaml": ""})
    assert seen(command, "/app/a.yaml", tmp_path) == "a.yaml"


@pytest.mark.parametrize(
    ("patterns", "is_copied"),
    [
        *((it, False) for it in ("conf", "/conf/", "./conf/*", "*/*.yaml", "**/*.yaml", "*", "!conf/a.yaml\nconf")),
        *((it, True) for it in ("*.yaml", "a.yaml", "#conf", "conf\n!conf/a.yaml", "*\n!conf", "*\n!**.yaml")),
    ],
)
def test_dockerignore(commands, tmp_path, patterns, is_copied):
    others = {"conf/a.yaml": "", ".dockerignore": patterns}
    (command,) = commands("Dockerfile", f"FROM python\nCOPY . /app\nCMD {SERVE}", others)
    assert seen(command, "/app/conf/a.yaml", tmp_path) == ("conf/a.yaml" if is_copied else MISSING)


def test_a_dockerfile_may_have_its_own_ignore_file(commands, tmp_path):
    others = {"a.yaml": "", ".dockerignore": "*", "Dockerfile.dockerignore": ""}
    (command,) = commands("Dockerfile", f"FROM python\nCOPY . /app\nCMD {SERVE}", others)
    assert seen(command, "/app/a.yaml", tmp_path) == "a.yaml"


@pytest.mark.parametrize(
    ("lines", "value"),
    [
        ("ARG A=1\nFROM base\nENV X=$A", "1"),
        ("ARG A=1\nFROM python\nENV X=$A", None),
        ("ARG GLOBAL\nENV X=$GLOBAL", "g"),
        ("ARG GLOBAL=\nENV X=${GLOBAL-a}${GLOBAL:-b}${GLOBAL+c}${GLOBAL:+d}", "bc"),
        ("ARG A=1\nENV X='$A'\\$A\"$A\"b", "$A$A1b"),
        ("ENV A=1\nENV A=2 X=$A", "1"),
        ('ENV X a  "b=c"', "a  b=c"),
        ("ARG A=ab\nENV X=${A#a}", None),
        ("ENV A=1\nARG A=2\nENV X=$A", None),
        ("ENV A=$OF_THE_BASE\nENV X=${A:-1}", None),
    ],
)
def test_the_variables_of_an_image(commands, lines, value):
    command = commands("Dockerfile", f"ARG GLOBAL=g\nFROM python AS base\n{lines}\nCMD {SERVE}")[-1]
    assert command.surroundings.environment["X"].known == value


def test_a_dockerfile_may_choose_its_escape(commands):
    (command,) = commands("Dockerfile", "# escape=`\nFROM python\nCMD vllm serve m `\n  --omni")
    assert shown(command) == "m --omni"


@pytest.mark.parametrize(
    ("options", "gpus", "value", "absent_file"),
    [
        ("--name a -p 1:1 --ipc=host --shm-size 1g --rm", 1, "1", MISSING),
        ("--device /dev/infiniband", 1, "1", MISSING),
        ("-e NVIDIA_VISIBLE_DEVICES=all", 1, "1", MISSING),
        ("-e NVIDIA_VISIBLE_DEVICES=all --runtime nvidia", None, "1", MISSING),
        ("--privileged", None, "1", MISSING),
        ("--device nvidia.com/gpu=1", None, "1", MISSING),
        ("--env-file quoted.env", 1, "1", MISSING),
        ('-v "$CACHE:$CACHE"', 1, "1", UNKNOWN),
        ("--tmpfs /c", 1, "1", UNKNOWN),
        ("--volumes-from other", None, None, UNKNOWN),
        ("$OPTIONS", None, None, UNKNOWN),
    ],
)
def test_the_options_of_docker_run(commands, tmp_path, options, gpus, value, absent_file):
    script = f"docker run --gpus 1 -e X=1 -v ./b.yaml:/c/a.yaml -v ./conf:/c {options} {IMAGE} {SERVE}"
    (command,) = commands("a.sh", script, {"conf/a.yaml": "", "b.yaml": "", "quoted.env": 'X=2\nY="$X" # c'})
    around = command.surroundings
    assert (around.gpus and around.gpus.number, around.environment["X"].known) == (gpus, value)
    assert (seen(command, "/c/a.yaml", tmp_path), seen(command, "/c/b.yaml", tmp_path)) == ("b.yaml", absent_file)
    assert around.environment.get("Y", Text.of('"$X" # c')).value == '"$X" # c'


@pytest.mark.parametrize(
    ("key", "gpus", "value", "absent_file"),
    [
        ("restart: always", 1, "1", MISSING),
        ("env_file: absent.env", 1, None, MISSING),
        ("privileged: true", None, "1", MISSING),
        ("depends_on: {job: {condition: service_completed_successfully}}", 1, "1", UNKNOWN),
        ("volumes_from: [other]", None, None, UNKNOWN),
        ("extends: {file: absent.yaml, service: a}", None, None, UNKNOWN),
    ],
)
def test_the_keys_of_a_service(commands, tmp_path, key, gpus, value, absent_file):
    text = f"services: {{a: {{build: ., gpus: [{{count: 1}}], volumes: ['.:/c'], {key}}}}}"
    (command,) = commands("compose.yaml", text, {"Dockerfile": f"FROM python\nENV X=1\nCMD {SERVE}"})
    around = command.surroundings
    assert (around.gpus and around.gpus.number, around.environment["X"].known) == (gpus, value)
    assert seen(command, "/c/b.yaml", tmp_path) == absent_file


def test_an_included_service_is_checked_once_with_the_outer_variables(write):
    inner = f"services: {{a: {{image: x, command: {OMNI}, gpus: [{{count: '${{N:-1}}'}}]}}}}"
    write({"compose.yaml": "include: [speech/compose.yaml]", ".env": "N=2", "speech/compose.yaml": inner})
    assert listed("file", "gpus") == [("compose.yaml", 2)]


def test_compose_file_names_the_layers(write):
    base = f"services: {{a: {{image: x, command: {OMNI}, gpus: [{{count: 1}}]}}}}"
    more = "services: {a: {gpus: !override [{count: 2}]}}"
    write({"compose.yaml": base, "gpus.yaml": more, ".env": "COMPOSE_FILE=compose.yaml:gpus.yaml"})
    assert listed("gpus") == [(2,)]


def test_a_compose_file_that_is_a_template_need_not_parse(write):
    write({"compose.yaml": f"services:\n{{% for a in b %}}\n  a: {{command: {TTS}}}\n", "a.sh": TTS})
    assert [it.split()[:2] for it in check()] == [["note", "skipped-file"]]


@pytest.mark.parametrize(("tier", "expected"), [("value: prod", "a"), ("valueFrom: {fieldRef: {}}", UNKNOWN)])
def test_a_sub_path_with_a_variable(commands, tmp_path, tier, expected):
    mount = "volumeMounts: [{name: v, mountPath: /a.yaml, subPathExpr: $(TIER).yaml}]"
    container = f"command: [vllm, serve, m, --omni], env: [{{name: TIER, {tier}}}], {mount}"
    config_map = "---\nkind: ConfigMap\nmetadata: {name: c}\ndata: {prod.yaml: a}"
    (command,) = commands("pod.yaml", pod(container, "volumes: [{name: v, configMap: {name: c}}],") + config_map)
    assert seen(command, "/a.yaml", tmp_path) == expected


@pytest.mark.parametrize(
    ("name", "text", "rule"),
    [
        ("a.sh", f"docker run {IMAGE} {MODEL} --omni", "wrong-entrypoint"),
        ("a.sh", f"docker run vllm/vllm-omni serve {MODEL} --omni", "wrong-entrypoint"),
        ("a.sh", f"docker run vllm/vllm-openai:v0.30.0 {TTS}", "wrong-entrypoint"),
        ("a.sh", f"docker run --entrypoint '' vllm/vllm-openai:v0.30.0 {TTS}", None),
        ("a.sh", f"docker run $OPTIONS {IMAGE} --model {MODEL} --omni", None),
        ("a.sh", f"docker run vllm/vllm-omni-rocm:v0.30.0 --model {MODEL}", None),
        ("a.sh", f"docker run ours --model {MODEL} --omni", None),
        ("Dockerfile", f"FROM vllm/vllm-openai:v0.30.0\nCMD {TTS}", "wrong-entrypoint"),
        ("Dockerfile", f"FROM vllm/vllm-openai:v0.30.0\nENTRYPOINT []\nCMD {TTS}", None),
        ("Dockerfile", f'FROM vllm/vllm-openai:v0.30.0\nCMD ["{MODEL}", "--omni"]', None),
        ("a.yaml", pod(f"args: [--model, {MODEL}, --omni]"), "wrong-entrypoint"),
        ("a.yaml", pod(f"args: [--model, {MODEL}, --omni]", kind="InferenceService"), None),
        ("a.yaml", pod(f"command: [omni-launch, serve, {MODEL}]"), "image-lacks-launcher"),
        ("a.yaml", pod(f"command: [sh, -c, exec omni-launch serve {MODEL}]"), "image-lacks-launcher"),
        ("a.yaml", pod(f"command: [sh, -c, pip install /src && omni-launch serve {MODEL}]"), None),
        ("a.yaml", pod(f"command: [/tools/omni-launch, serve, {MODEL}]"), None),
        ("a.sh", f"docker run -v tools:/usr/local/bin {IMAGE} omni-launch serve {MODEL}", None),
        ("a.sh", f"docker run -e PATH=/tools {IMAGE} omni-launch serve {MODEL}", None),
        ("Dockerfile", f"FROM {IMAGE}\nCMD omni-launch serve {MODEL}", "image-lacks-launcher"),
        ("Dockerfile", f"FROM {IMAGE}\nRUN pip install /src\nCMD omni-launch serve {MODEL}", None),
    ],
)
def test_whether_a_container_gets_to_its_command(write, name, text, rule):
    write({name: text})
    assert [it.split()[1] for it in check(notes=())] == [rule] * bool(rule)
    assert listed("model") == [(MODEL,)]


@pytest.mark.parametrize(
    ("name", "makefile", "is_skipped"),
    [("a.yaml", "all:\n\tenvsubst < $< > $@", True), ("a.tmpl.yaml", "", True), ("a.yaml", "", False)],
)
def test_a_template_for_envsubst(write, name, makefile, is_skipped):
    write({name: "pipeline: qwen3_tts\n" + STAGES.replace("0.5", '"${SHARE}"'), "Makefile": makefile, "a.sh": TTS})
    result = run("check")
    assert (result.exit_code, "`envsubst` has yet to fill in" in result.stderr) == (not is_skipped, is_skipped)
