"""Compares a start with the settings that were last applied to its name, and finds where it protects less."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from typing import Any

from omni_config import CheckResult
from omni_config.text.credentials import mask_value, secrets_in
from omni_launch.describe.per_host import is_loopback

Summary = dict[str, Any]
"""What can be stored of a start's settings: `flags` (masked), `credentials` (hashed), `openings` and `stages`."""

# Any value of these protects as well as another.
_SWITCHED_ON = ("ssl_certfile", "ssl_keyfile", "uds", "disable_fastapi_docs")
# Of two values of these, nobody can tell which is the stricter.
_RESTRICTIONS = (
    *("ssl_ca_certs", "ssl_ciphers", "middleware", "h11_max_header_count", "h11_max_incomplete_event_size"),
    *("allowed_origins", "allowed_methods", "allowed_headers", "allowed_media_domains"),
)
_OPENINGS = (
    *("trust_remote_code", "trust_request_chat_template", "allowed_local_media_path", "allow_credentials"),
    *("enable_prompt_embeds", "enable_mm_embeds", "enable_sleep_mode", "enable_tokenizer_info_endpoint"),
    *("enable_log_requests", "no_guardrails"),
)
_DEFAULT_ADDRESSES = {"host": "0.0.0.0", "omni_master_address": "127.0.0.1"}


def new_salt() -> str:
    return secrets.token_hex(16)


def summary(checked: CheckResult, environ: Mapping[str, str], salt: str) -> Summary:
    flags = {name: checked.flags.get(name) for name in checked.flags.nodes}
    flags["model"] = checked.flags.model
    if not flags.get("api_key") and environ.get("VLLM_API_KEY"):
        flags["api_key"] = [environ["VLLM_API_KEY"]]
    if "api_key" in flags and not any(flags["api_key"]):  # The engine then asks for no key.
        del flags["api_key"]
    stages = checked.plan.stored_form()["stages"] if checked.plan else []
    openings = {name: flags.get(name) or any(it["engine_args"].get(name) for it in stages) for name in _OPENINGS}
    found = {
        "flags": {name: mask_value(name, value) for name, value in flags.items()},
        "credentials": {
            name: sorted(_hashed(secret, salt) for secret in held)
            for name, value in flags.items()
            if (held := secrets_in(name, value))
        },
        "openings": openings,
        "stages": hashlib.sha256(json.dumps(stages, default=str).encode()).hexdigest() if stages else None,
    }
    return dict(json.loads(json.dumps(found, default=str)))  # As it will be read back.


def differences(applied: Summary, now: Summary) -> list[str]:
    """One line for each."""
    lines = []
    for name in applied["flags"] | now["flags"]:
        before, after = applied["flags"].get(name), now["flags"].get(name)
        if json.dumps(before) != json.dumps(after):
            lines.append(f"{_flag(name)}: {_shown(before)} was applied, and this start has {_shown(after)}")
        elif applied["credentials"].get(name) != now["credentials"].get(name):
            lines.append(f"{_flag(name)}: this start has another credential")
    if not lines and applied["stages"] not in (None, now["stages"]) and now["stages"]:
        lines.append("the files give the stages other settings")
    return lines


def losses(applied: Summary, now: Summary, revoked: list[str]) -> list[str]:
    """The flags by which `now` may protect less. `revoked` has the hashes of the API keys that were replaced."""
    before, after = applied["flags"], now["flags"]
    lost = []
    if api_keys(applied) and (not api_keys(now) or set(api_keys(now)) & set(revoked)):
        lost.append("api_key")
    lost += [name for name in _SWITCHED_ON if before.get(name) and not after.get(name)]
    if (after.get("ssl_cert_reqs") or 0) < (before.get("ssl_cert_reqs") or 0):
        lost.append("ssl_cert_reqs")
    lost += [name for name in _RESTRICTIONS if before.get(name) not in (None, ["*"], after.get(name))]
    for name, value in now["openings"].items():
        # Without the pipeline, nobody knew what its stages turn on by themselves.
        was_known = applied["stages"] is not None or name in after
        if value and was_known and value != applied["openings"].get(name):
            lost.append(name)
    for name, default in _DEFAULT_ADDRESSES.items():
        old, new = before.get(name) or default, after.get(name) or default
        if old not in (new, "0.0.0.0", "::") and not is_loopback(new):
            lost.append(name)
    return list(map(_flag, lost))


def api_keys(settings: Summary) -> list[str]:
    return list(settings["credentials"].get("api_key", []))


def _hashed(secret: str, salt: str) -> str:
    """Slow, so that the stored form does not give a short key away."""
    return hashlib.scrypt(secret.encode(errors="backslashreplace"), salt=salt.encode(), n=2**14, r=8, p=1).hex()


def _flag(name: str) -> str:
    return "the model" if name == "model" else f"--{name.replace('_', '-')}"


def _shown(value: Any) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)
