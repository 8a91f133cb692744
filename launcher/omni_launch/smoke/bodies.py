"""Reads the user's own request bodies."""

import json
from pathlib import Path
from typing import Any

from omni_config.text.wording import printable
from omni_launch.contracts.errors import LaunchError


def read_bodies(path: str) -> list[dict[str, Any]]:
    """JSON objects one after another, as in JSON Lines, or one list of them."""
    name = printable(path)
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LaunchError(f"Cannot read {name}: {str(error.strerror).lower()}.") from None
    except UnicodeDecodeError:
        raise LaunchError(f"{name} is not UTF-8 text: save it as that.") from None
    bodies: list[dict[str, Any]] = []
    decoder, position = json.JSONDecoder(), 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        start = position
        try:
            value, position = decoder.raw_decode(text, start)
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            raise LaunchError(f"{name}:{error.lineno}:{error.colno} is not JSON: {error.msg}.") from None
        except (ValueError, RecursionError) as error:
            raise LaunchError(f"{name}:{_line_at(text, start)} cannot be sent as JSON: {error}.") from None
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, dict) for item in items):
            raise LaunchError(f'{name}:{_line_at(text, start)} holds no request body, such as {{"input": "Hello"}}.')
        bodies += items
    if not bodies:
        raise LaunchError(f"{name} holds no request.")
    return bodies


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
