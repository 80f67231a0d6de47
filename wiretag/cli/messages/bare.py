"""Messages that are JSON with no schema id. Their numbers never pass through a float."""

import json
import re

from wiretag.adapters.tools.broker import Message
from wiretag.cli.messages.reading import id_header


def text_of(message: Message) -> str | None:
    """The JSON on one line, or None. Only objects and arrays count: a lone digit may be Avro."""
    if message.headers is None or id_header(message) is not None:
        return None
    try:
        text = (message.value or b"").decode("utf-8-sig")
        data = json.loads(text, parse_int=str, parse_float=str, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None
    # In valid JSON, these characters stand only between tokens.
    return (
        re.sub(r"[\t\r\n][\t\r\n ]*", " ", text).strip() if isinstance(data, dict | list) else None
    )


def _refuse(constant: str) -> None:
    raise ValueError(f"JSON has no {constant}")
