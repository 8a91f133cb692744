"""Makes up Compose projects that use the awkward parts of the format."""

import json
import random

FOLDERS = ("", "base/", "included/")
OUTSIDE = {"OUTSIDE": "out side"}
"""Set in the shell that runs Compose, and never given a default."""

_NAMES = ("A", "B", "C", "D")
_REFERENCES = (
    *("$N", "${N}", "${N:-d}", "${N-d}", "${N:+p}", "${N+p}", "${N:-}", "${N:-${M:-e}}", "${N-$M}", "${N:-a b}"),
    *('${N:-{"a":{"b":1}}}', "${N:-{}}", "$$N", "$${N}", "${N:-$$}", "$OUTSIDE", "a${N}b", "$1", "${N:-a}}"),
)
_ENV_LINES = (
    *("N=v", "N=", "N = spaced ", "export N=e", "N=a#b", "N=a #b", "N=a\t#b", "N= #c", "N", "N: y", "N:y", "# N=c"),
    *("N='$M'", "N='a\\'b'", "N='a\\\\b'", "N='a\\nb'", "N='two\nlines'", 'N="two\nlines" # c', 'N="a" M=b', 'N=""'),
    *('N="{\\"a\\": 1}"', 'N="a\\nb\\tc"', 'N="\\$M"', 'N="a\\\\b"', 'N="\\\\$M"', 'N="\\q\\a"', 'N="R"', "N=R", "N=R"),
    *('N={"a": "b"}', "N=a\\$M", "N=a=b", "N=é", "  N=indented"),
)
_WORDS = (
    *("w", "--flag", "'a b'", '"a b"', "a\\ b", '"a\\"b"', '"a\\qb"', "'a\\b'", '"a\\nb"', "a\\tb", "''", "a'b'\"c\""),
    *("&&", "a;b", "2>log", "#c", "`a b`", "'a|b'", "\\\n", "\n", "R", '"R"'),
)
_SCALARS = (
    "1",
    "0",
    "010",
    "1.50",
    "0.5",
    "1e3",
    "0x10",
    "true",
    "True",
    "yes",
    "'0,1'",
    "'010'",
    "1_000",
    "2024-01-02",
)
_REQUESTS = (
    *(
        "count: 1",
        "count: 2",
        "count: all",
        "count: -1",
        "count: '${GPUS:-3}'",
        "driver: nvidia",
        "device_ids: ['0', '1']",
    ),
    *("device_ids: ['0,1,2']", "driver: cdi, device_ids: [nvidia.com/gpu=all]"),
    "driver: cdi, device_ids: [nvidia.com/gpu=0, nvidia.com/gpu=1]",
)
_VOLUMES = (
    *(
        "./conf:/c",
        "./conf:/c/:ro",
        "./other:/c",
        "./other/a.yaml:/c/a.yaml",
        "./other:/c/inner",
        "./conf:/d",
        "data:/d",
    ),
    *("{type: bind, source: other, target: /c}", "{type: tmpfs, target: /c/inner}", "'${FOLDER:-./other}:/d'"),
)


def project(seed):
    """Its files by their paths."""
    return _Maker(seed).files()


class _Maker:
    def __init__(self, seed):
        self._random = random.Random(seed)

    def files(self):
        files = {f"{at}{it}/a.yaml": "" for at in FOLDERS for it in ("conf", "conf/inner", "other")}
        for folder in FOLDERS:
            settings = self._some(("GPUS=4\n", "GPUS=5\n", "FOLDER=./conf\n"), 2)
            files[f"{folder}.env"] = self._env_file() + "".join(settings)
            files |= {f"{folder}{name}.env": self._env_file() for name in ("one", "two")}
        own = {f"own{number}": None for number in range(3)}
        own |= {f"near{number}": f"own{number}" for number in range(3)}
        own |= {f"far{number}": f"{{file: base/services.yaml, service: base{number}}}" for number in range(3)}
        bases = {"base0": None, "base1": "base0", "base2": None}
        files["base/services.yaml"] = self._services(bases)
        files["included/services.yaml"] = self._services({"included0": None, "included1": "included0"})
        include = self._pick(("included/services.yaml", "{path: included/services.yaml, env_file: one.env}"))
        files["compose.yaml"] = f"include: [{include}]\nvolumes: {{data: }}\n" + self._services(own, ["included1"])
        files["compose.override.yaml"] = self._services({}, ["own0", "near1", "far2", "included0"])
        return files

    def _services(self, extending, adding=()):
        text = "services:\n"
        for name, base in extending.items():
            text += f"  {name}:\n    " + (f"extends: {base}\n" if base else "image: x\n") + self._keys(bool(base))
        for name in adding:
            text += f"  {name}:\n    init: true\n" + self._keys(True)
        return text

    def _keys(self, may_replace):
        def tagged(value):
            return self._pick((value,) * 4 + (f"!override {value}", "!reset null") * (may_replace and "!" not in value))

        requests = ", ".join(f"{{{it}, capabilities: [gpu]}}" for it in self._some(_REQUESTS, 1))
        values = {
            "command": self._command(),
            "entrypoint": self._command(),
            "environment": self._environment(may_replace),
            "env_file": self._pick(("one.env", "[one.env, two.env]", "[{path: two.env}]")),
            "volumes": f"[{', '.join(self._some(_VOLUMES, 3))}]",
            "deploy": f"{{resources: {{reservations: {{devices: {tagged(f'[{requests}]')}}}}}}}",
            "gpus": self._pick(("[{count: all}]", "[{count: 2}]")),
        }
        chances = {"gpus": 0.05, "entrypoint": 0.2}
        chosen = [key for key in values if self._random.random() < chances.get(key, 0.5)]
        return "".join(f"    {key}: {tagged(values[key])}\n" for key in chosen)

    def _command(self):
        if self._random.random() < 0.4:
            return json.dumps(["run", *(self._filled("R") for _ in range(3))])
        # A value may hold a quote that is not closed, which Compose refuses.
        words = [it.replace("R", self._pick(("${GPUS:-a b}", "$OUTSIDE", "$$A"))) for it in self._some(_WORDS, 5)]
        return json.dumps(" ".join(["run", *words]))

    def _environment(self, may_replace):
        names = self._some(_NAMES, 3)
        if self._random.random() < 0.5:
            return json.dumps([self._pick((name, f"{name}=", f"{name}={self._filled('R')}")) for name in names])
        choices = (self._pick(_SCALARS), json.dumps(self._filled("R")), "null", *["!reset null"] * may_replace)
        return "{" + ", ".join(f"{name}: {self._pick(choices)}" for name in names) + "}"

    def _env_file(self):
        return "".join(f"{self._filled(line, in_quotes=True)}\n" for line in self._some(_ENV_LINES, 5))

    def _filled(self, form, in_quotes=False):
        references = [it for it in _REFERENCES if not (in_quotes and '"' in it)]
        reference = self._pick(references).replace("N", self._pick(_NAMES))
        return form.replace("N", self._pick(_NAMES)).replace("R", reference).replace("M", self._pick(_NAMES))

    def _pick(self, choices):
        return self._random.choice(choices)

    def _some(self, choices, most):
        return self._random.sample(choices, self._random.randint(1, most))
