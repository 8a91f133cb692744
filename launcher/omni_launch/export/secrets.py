"""Takes the credentials out of a command line and a deploy file, and leaves references to a Secret."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from omni_config.model.command_line import SECRET_REFERENCE
from omni_config.text.credential_spans import mask_prose
from omni_config.text.credentials import credentials_in, holds_credential, is_flag, mask_argv, with_replaced
from omni_config.text.wording import printable
from omni_config.text.yaml_output import Interpolation, deploy_yaml
from omni_launch.contracts.errors import LaunchError
from omni_launch.export.application import SecretUse
from omni_launch.export.quoting import literal

_VARIABLE_PREFIX = "OMNI_SECRET_"


def filled_in(tokens: Sequence[str], environ: Mapping[str, str]) -> tuple[str, ...]:
    """In the pod: the arguments with the values that `Secrets.arguments` took out."""

    def value(reference: re.Match[str]) -> str:
        if not environ.get(reference[1]):
            raise LaunchError(f"--secrets-from-env: the variable {reference[1]} is empty or not set.")
        return environ[reference[1]]

    return tuple(SECRET_REFERENCE.sub(value, token) for token in tokens)


class Secrets:
    def __init__(self) -> None:
        self.origins: dict[str, str] = {}
        """For each key that the Secret must have, what its value stands for."""
        self._values: dict[str, str] = {}
        self._uses = {"HF_TOKEN": SecretUse("HF_TOKEN", "HF_TOKEN", optional=True)}

    def arguments(self, tokens: Sequence[str]) -> list[str]:
        """A container's arguments. A value with a credential anywhere in it is taken out whole."""
        arguments, flag = [], "MODEL"
        for token, masked in zip(tokens, mask_argv(tokens), strict=True):
            prefix = ""
            if is_flag(token):
                flag, equals, _ = token.partition("=")
                prefix = flag + equals
            if token == masked:
                arguments.append(literal(token))
            else:
                variable = self._variable(flag, token.removeprefix(prefix), f"the value of {flag}")
                # The launcher fills it in. The kubelet would put the value in the node's process list.
                arguments.append(literal(f"{prefix}$({variable})"))
        return arguments if mask_argv(tokens) == list(tokens) else [*arguments, "--secrets-from-env"]

    def deploy_file(self, deploy: dict[str, Any]) -> str:
        """The engine's loader fills the references in from the container's environment."""
        references = {}
        for found in credentials_in("", deploy):
            origin = f"{'.'.join(map(str, found.route))} in the deploy file"
            variable = self._variable(found.name, str(found.value), origin)
            references[found.route] = Interpolation(f"${{oc.env:{variable}}}")
        text = deploy_yaml(with_replaced(deploy, references))
        if line := next((line for line in text.splitlines() if mask_prose(line) != line), None):
            raise LaunchError(f"A key of the deploy file holds a credential, in `{line.strip()}`: write NAME: VALUE.")
        return text

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Those that a manifest may show. The others come from the Secret."""
        shown = {}
        for name, value in environ.items():
            if not holds_credential(("env", name), value):
                shown[name] = literal(value)
            # Most models need no token, so that one stays optional.
            elif value and name not in self._uses:
                self._uses[name] = SecretUse(name, self._key(name, value, "the variable of that name"))
        return shown

    def uses(self) -> list[SecretUse]:
        return list(self._uses.values())

    def _variable(self, name: str, value: str, origin: str) -> str:
        key = self._key(name, value, origin)
        return self._uses.setdefault(_VARIABLE_PREFIX + key, SecretUse(_VARIABLE_PREFIX + key, key)).variable

    def _key(self, name: str, value: str, origin: str) -> str:
        stem = re.sub("[^A-Z0-9]+", "_", name.upper()).strip("_")[:63] or "VALUE"
        keys = (stem if number == 1 else f"{stem}_{number}" for number in itertools.count(1))
        key = next(key for key in keys if self._values.setdefault(key, value) == value)
        self.origins.setdefault(key, printable(origin))
        return key
