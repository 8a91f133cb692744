"""Each value of each example is made unknown in turn: nothing breaks, and nothing is said that the value disproves."""

import contextlib
from dataclasses import replace

import pytest

from omni_config.model.command_line import Argument
from omni_config.model.nodes import Location
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.layers import inheritance
from omni_config.resolve.resolver import resolve
from omni_config.rules import run_rules
from omni_config.rules.catalogue import catalogue
from omni_config.sources.files import load_document
from omni_config.sources.interpolation import make_unknown
from tests.omni_config.rules.examples import load_cases, write_files

EXAMPLES = {name: case["input"] for name, case in load_cases().items()} | {
    f"{name}-{kind}": getattr(rule, kind) for name, rule in catalogue().items() for kind in ("bad", "good")
}
OPTIONS = ("--model", "--pipeline", "--platform", "--gpus")
TTS = "Qwen/Qwen3-TTS-12Hz-1.7B-Base"


def inputs_of(example):
    """None unless it checks one deploy file or model."""
    words = example.arguments
    own, flags = (words[1 : words.index("--")], words[words.index("--") + 1 :]) if "--" in words else (words[1:], [])
    file = own.pop(0) if own[:1] == ["deploy.yaml"] else None
    if words[0] != "check" or len(own) % 2 or not set(own[::2]) <= set(OPTIONS) or "all" in own or "${" in example.text:
        return None
    options = {name.removeprefix("--"): value for name, value in zip(own[::2], own[1::2], strict=True)}
    return Inputs(file, serve_flags=flags, environment={}, **options)


def routes(node, route=()):
    steps = node.value.items() if node.is_mapping else enumerate(node.children())
    for step, child in steps:
        yield (*route, step)
        yield from routes(child, (*route, step))


def hidden(text, optional=False):
    return Argument(text, Location(), None if optional else text, optional)


def with_one_unknown(inputs, resolution, monkeypatch):
    flags = list(inputs.serve_flags)
    yield "further flags", resolve(replace(inputs, serve_flags=[*flags, "--omni", hidden("$@")]))
    for at, word in enumerate(flags):
        stand_in = hidden(word, optional=True) if word.startswith("-") else hidden("$X")
        yield word, resolve(replace(inputs, serve_flags=[*flags[:at], stand_in, *flags[at + 1 :]]))
    for document in [*resolution.documents, *resolution.other_documents]:
        for route in routes(document.root) if document.text and document.root.source.kind != "flag" else ():

            def load(*arguments, file=document.file, route=route, **options):
                loaded = load_document(*arguments, **options)
                if loaded.file == file:
                    make_unknown(loaded.root, route, "${oc.env:X}", Location())
                return loaded

            with monkeypatch.context() as patch:
                patch.setattr(inheritance, "load_document", load)
                yield route, resolve(inputs)


def faults(resolution):
    return {(it.rule, it.key) for it in run_rules(resolution) if it.severity != "note"}


@pytest.mark.parametrize("name", [name for name, example in EXAMPLES.items() if inputs_of(example)])
def test_an_unknown_adds_no_fault(name, tmp_path, monkeypatch):
    write_files(tmp_path, EXAMPLES[name].files)
    inputs = inputs_of(EXAMPLES[name])
    with contextlib.chdir(tmp_path):
        original = resolve(inputs)
        said = run_rules(original)
        rules = {it.rule for it in said}
        # One error can hide other faults, which then rightly appear.
        may_hide = any(it.severity == "error" for it in said)
        for what, resolution in with_one_unknown(inputs, original, monkeypatch):
            new = {it for it in faults(resolution) if it[0] not in rules}
            assert may_hide or not new, what
            assert resolution.stages or not (original.resolves and resolution.pipeline), what
            if resolution.plan is not None:
                assert resolution.plan.to_json()
            if original.resolves:
                assert all(map(resolution.ledger.fate, resolution.written())), what
