"""Tells from its name whether a key, variable or flag holds a credential."""

import re
from functools import lru_cache

# As the end of a word, too: PGPASSWORD, authtoken.
_ENDINGS = ("password", "passwd", "passphrase", "secret", "secrets", "apikey", "apikeys", "authtoken", "accesstoken")
_LAST_WORDS = {"authorization", "bearer", "cookie", "credential", "credentials", "creds", "jwt", "webhook"}
# Alone or in lower case, these are everyday words: PWD, `first_pass`, `cache_key`, `eos_token`.
_LAST_IN_A_VARIABLE = {"auth", "headers", "key", "pass", "pat", "pw", "pwd", "sas", "token"}
_QUALIFIERS = {
    "key": "access account api app auth client encryption license master private secret signing ssh subscription",
    "keys": "api",
    "pass": "admin auth db mysql proxy redis user",
    "pwd": "admin auth db mysql proxy redis user",
    "auth": "basic http proxy registry",
    "token": "access api auth bearer bot client github gitlab hf hub id private refresh sas secret security session",
}
_SWITCHES = {"allow", "disable", "enable", "implicit", "no", "require", "skip", "use"}
_OF_A_VOCABULARY = {"audio", "bos", "cls", "end", "eos", "eot", "first", "image", "last", "mask", "pad", "per", "sep"}
_OF_A_VOCABULARY |= {"special", "start", "stop", "unk", "video"}
_OF_A_LOOKUP = {"cache", "hash", "input", "output", "partition", "primary", "public", "routing", "sort"}
_SUFFIXES = {"b64", "base64", "dev", "header", "hex", "json", "new", "old", "prod", "read", "staging", "value", "write"}
_PATHS = {"GOOGLE_APPLICATION_CREDENTIALS"}
# The engine takes abbreviated flags; these are the shortest that name one credential flag alone.
_ABBREVIATED = {"api_k": "api_key", "hf_t": "hf_token"}


def is_credential(name: object) -> bool:
    """Whether a key, variable or flag of this name holds a credential."""
    return _names_a_credential(str(name).lstrip("-").replace("-", "_").rsplit(".", 1)[-1])


@lru_cache(maxsize=4096)
def _names_a_credential(name: str) -> bool:
    if any(name.startswith(short) and full.startswith(name) for short, full in _ABBREVIATED.items()):
        return True
    words = [word.lower() for word in re.findall("[Bb](?:ase|ASE)?64|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    while words and (words[-1] in _SUFFIXES or words[-2:] == ["key", "id"]):
        words.pop()
    if not words or name in _PATHS:
        return False
    *before, last = words
    if last.endswith(_ENDINGS) or last in _LAST_WORDS or words in (["token"], ["auth"]):
        return True
    if _SWITCHES.intersection(before):
        return False
    previous = before[-1] if before else ""
    if previous in _QUALIFIERS.get(last, "").split():
        return True
    is_everyday = previous in {"token": _OF_A_VOCABULARY, "key": _OF_A_LOOKUP}.get(last, ())
    return name.isupper() and bool(before) and last in _LAST_IN_A_VARIABLE and not is_everyday
