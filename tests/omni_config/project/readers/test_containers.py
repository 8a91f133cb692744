import pytest

from omni_config.project.filesystem import Missing
from tests.omni_config.project.readers.shown import place_of, shown


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ('ENTRYPOINT ["vllm", "serve"]\nCMD ["m", "--omni"]', "m --omni"),
        ('cmd ["m", "--omni"]\nentrypoint ["vllm", "serve"]', "m --omni"),
        ('ENTRYPOINT vllm serve m --omni\nCMD ["--dropped"]', "m --omni"),
        ('ARG M=m\nENV A=$M B="x y"\nENV C c\nCMD vllm serve $A \\\n  # why\n  --omni $B $C $M', "m --omni x y c <$M>"),
        ('ENV P=1\nCMD ["sh", "-c", "exec vllm serve m --omni \\"$P\\""]', "m --omni 1"),
        ('ENV P=1\nCMD ["vllm", "serve", "m", "--omni", "$P"]', "m --omni $P"),
        ('CMD ["--model", "m", "--omni"]', "--model m --omni"),
        ("CMD vllm serve old --omni\nCMD vllm serve m --omni", "m --omni"),
        ('ENTRYPOINT ["vllm", "serve"]\nFROM base\nCMD ["m", "--omni"]', "m --omni"),
        ('COPY start.sh /\nENTRYPOINT ["/start.sh"]\nCMD ["m"]', "m --omni"),
        ("RUN <<END\nCMD nothing\nEND\nCMD vllm serve m --omni", "m --omni"),
        ("RUN vllm serve m --omni", None),
    ],
)
def test_what_an_image_runs(commands, lines, expected):
    found = commands("Dockerfile", f"FROM python AS base\n{lines}", {"start.sh": 'exec vllm serve "$@" --omni'})
    assert [shown(it) for it in found] == ([expected] if expected else [])


def test_what_an_image_holds(commands, tmp_path):
    dockerfile = """
        ARG TAG=v0.28.0
        FROM --platform=linux/amd64 vllm/vllm-omni:${TAG}
        WORKDIR /app
        COPY --chown=1:1 deploy/ conf/
        COPY deploy/a.yaml renamed.yaml
        COPY deploy/*.yaml /all/
        COPY <<END /inline.yaml
        a: 1
        END
        RUN echo "a: 2" >> conf/edited.yaml
        CMD ["vllm", "serve", "m", \\
             "--omni"]
    """
    (command,) = commands("docker/Dockerfile.gpu", dockerfile, {"deploy/a.yaml": "", "deploy/edited.yaml": ""})
    files = command.surroundings.files
    assert {files.find(it) for it in ("/app/conf/a.yaml", "renamed.yaml", "/all/a.yaml")} == {
        f"{tmp_path}/deploy/a.yaml"
    }
    assert files.find("/inline.yaml").value == "a: 1\n"
    assert isinstance(files.find("conf/b.yaml"), Missing)
    assert files.find("/etc/b.yaml") is files.find("conf/edited.yaml") is None
    assert command.surroundings.pin.version == "0.28.0"
    assert place_of(command, "--omni") == ("docker/Dockerfile.gpu", 12, 7)


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        ("command: vllm serve m --omni '{\"a\":1} '", "m --omni '{\"a\":1} '"),
        ("entrypoint: [vllm, serve]\n    command: [m, --omni, 80]", "m --omni 80"),
        ("command: vllm serve ${MODEL} --omni ${PORT:-80} $OTHER", "m --omni 80 <$OTHER>"),
        ("environment: [M=m]\n    command: sh -c 'vllm serve $$M --omni'", "m --omni"),
        ("env_file: .env\n    entrypoint: [bash, -c]\n    command:\n      - vllm serve $$MODEL --omni", "m --omni"),
        ("image: vllm/vllm-omni:v0.14.0\n    command: --model m", "--omni --model m"),
        ("build: .\n    command: [m, --omni]", "m --omni"),
        ("build: {context: ., args: {M: given}}", "given --omni"),
        ("<<: *shared", "shared --omni"),
        ("extends: {file: other.yaml, service: other}\n    ports: !reset []", "other --omni"),
    ],
)
def test_what_a_service_runs(commands, service, expected):
    others = {
        ".env": 'MODEL="m" # the model',
        "Dockerfile": "FROM x\nARG M\nENV M=$M\nCMD vllm serve $M --omni"
        if "args" in service
        else 'FROM x\nENTRYPOINT ["vllm", "serve"]',
        "other.yaml": "services: {other: {command: vllm serve other --omni}}",
    }
    text = f"x-shared: &shared {{command: vllm serve shared --omni}}\nservices:\n  omni:\n    {service}\n"
    assert [shown(it) for it in commands("compose.yaml", text, others)] == [expected]


def test_what_a_service_is_given(commands, tmp_path):
    compose = """
        services:
          omni:
            command: >-
              vllm serve m
              --omni
            volumes:
              - ./conf:/short:ro
              - {type: bind, source: conf/a.yaml, target: /long.yaml}
              - cache:/short/cache
            configs: [{source: inline, target: /inline.yaml}]
            deploy: {resources: {reservations: {devices: [{device_ids: ["4", "5"]}]}}}
        configs:
          inline: {content: "a: 1"}
    """
    (command,) = commands("ops/compose.yaml", compose, {"ops/conf/a.yaml": ""})
    files = command.surroundings.files
    assert files.find("/short/a.yaml") == files.find("/long.yaml") == f"{tmp_path}/ops/conf/a.yaml"
    assert files.find("/short/cache/a.yaml") is None
    assert files.find("/inline.yaml").value == "a: 1"
    assert command.surroundings.gpus.number == 2
    assert place_of(command, "--omni") == ("ops/compose.yaml", 5, 7)


@pytest.mark.parametrize(
    "workload",
    [
        "{kind: Pod, spec: POD}",
        "{kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: POD}}}}}",
        "{kind: List, items: [{kind: LeaderWorkerSet, spec: {leaderWorkerTemplate: {workerTemplate: {spec: POD}}}}]}",
    ],
)
@pytest.mark.parametrize(
    "container",
    [
        'command: [vllm, serve], args: ["$(M)", --omni]',
        'command: [sh, -c], args: ["vllm serve $M --omni"]',
        "image: vllm/vllm-omni, args: [m, --omni]",
    ],
)
def test_what_a_pod_runs(commands, workload, container):
    pod = f"{{containers: [{{name: side, args: [x]}}, {{env: [{{name: M, value: m}}], {container}}}]}}"
    found = commands("pod.yaml", f"kind: Service\n---\n---\n{workload.replace('POD', pod)}")
    assert [shown(it) for it in found] == ["m --omni"]


def test_what_a_pod_is_given(commands, tmp_path):
    manifest = """
        spec:
          containers:
            - args: [serve, $(MODEL), --omni, $(POD_IP)]
              envFrom: [{configMapRef: {name: settings}}]
              resources: {limits: {amd.com/gpu: "2", cpu: 8}}
              volumeMounts:
                - {name: files, mountPath: /all/}
                - {name: files, mountPath: /one.yaml, subPath: renamed.yaml}
                - {name: generated, mountPath: /generated}
                - {name: absent, mountPath: /absent}
          volumes:
            - {name: files, configMap: {name: settings, items: [{key: a.yaml, path: renamed.yaml}]}}
            - {name: generated, projected: {sources: [{configMap: {name: generated}}]}}
            - {name: absent, configMap: {name: absent}}
    """
    config_map = "kind: ConfigMap\nmetadata: {name: settings}\ndata:\n  MODEL: %s\n  a.yaml: |\n    a: 1\n"
    others = {
        "prod/map.yaml": config_map % "m",
        "test/map.yaml": config_map % "other",
        "prod/kustomization.yaml": "configMapGenerator: [{name: generated, files: [b.yaml=c.yaml]}]",
    }
    (command,) = commands("prod/pod.yaml", manifest, others)
    around = command.surroundings
    assert (shown(command), around.platform, around.gpus.number) == ("m --omni <$(POD_IP)>", "rocm", 2)
    assert around.files.find("/one.yaml") == around.files.find("/all/renamed.yaml")
    assert around.files.find("/one.yaml").location[:3] == ("prod/map.yaml", 6, 5)
    assert around.files.find("/generated/b.yaml") == f"{tmp_path}/prod/c.yaml"
    assert isinstance(around.files.find("/all/a.yaml"), Missing)
    assert around.files.find("/absent/a.yaml") is None
