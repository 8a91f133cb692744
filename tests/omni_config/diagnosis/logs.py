"""Logs in the engine's formats, for the cases that need a GPU. They are model-written, and their figures invented."""

import io
from pathlib import Path

import omni_config

RECORDED = Path(__file__).with_name("recorded")
"""What vLLM-Omni 0.30.0 printed in tests/engine/diagnose/breakages.py, with fewer routine lines and frames."""
SERVER = "APIServer pid=1"
READY = f"({SERVER}) INFO:     Application startup complete."


def stage(number):
    return f"StageEngineCoreProc_stage{number}_replica0 pid={100 + number}"


def logged(process, text, level="INFO", at="09:00:00"):
    return f"({process}) {level} 11-03 {at} [file.py:1] {text}"


def opening(model="/models/m", release="0.30.0", stages=1, **arguments):
    return [
        logged(SERVER, f"vLLM server version {release}, serving model {model}"),
        logged(SERVER, f"non-default args: { {'model': model, **arguments} }"),
        logged(SERVER, f"[OmniEngine] Launching Orchestrator thread with {stages} stages"),
    ]


def launching(number, devices="0"):
    return logged(SERVER, f"[stage_init] Stage-{number} set runtime devices: {devices}")


def loaded(number, weights, cache=None, tokens=None, length=None):
    lines = [logged(stage(number), f"Model loading took {weights} GiB memory and 20.5 seconds")]
    if cache is not None:
        lines.append(logged(stage(number), f"Available KV cache memory: {cache} GiB"))
    if tokens:
        size = f"GPU KV cache size: {tokens:,} tokens, Maximum concurrency for {length:,} tokens per request: 2x"
        lines += [logged(stage(number), size), logged(SERVER, f"stage-{number} [rep-0] EngineCore running")]
    return lines


def raised(process, exception, code="run()", file="vllm/v1/core.py", level="ERROR", at="09:00:00"):
    lines = ["Traceback (most recent call last):", f'  File "/opt/site-packages/{file}", line 7, in f', f"    {code}"]
    return [logged(process, line, level, at) for line in [*lines, *exception.split("\n")]]


def answered(status, route="/v1/audio/speech", method="POST"):
    return f'({SERVER}) INFO:     192.0.2.1:4000 - "{method} {route} HTTP/1.1" {status} Text'


GIVES_UP = raised(SERVER, "RuntimeError: Engine core initialization failed. See root cause above.")


def text_of(*parts):
    return "".join(f"{line}\n" for part in parts for line in ([part] if isinstance(part, str) else part))


def diagnosed(*parts):
    return omni_config.diagnose([io.StringIO(text_of(*parts))])


def root_of(*parts):
    """The first diagnosis, and the line that it points at."""
    first = diagnosed(*parts)[0]
    return first, text_of(*parts).split("\n")[first.finding.line - 1]
