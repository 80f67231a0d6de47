"""Checks of subjects, versions, contexts and settings, which every store makes first."""

import re
from typing import get_args

from wiretag.registry_client.store import Code, Mode, Refused
from wiretag.serdes.compatibility.checker import LEVELS
from wiretag.serdes.key_store import Algorithm

LATEST = ("latest", -1)

_CHOICES = {
    "compatibility": ("compatibility level", LEVELS, Code.BAD_LEVEL),
    "mode": ("mode", get_args(Mode), Code.BAD_MODE),
}


def is_id(schema_id: object) -> bool:
    return isinstance(schema_id, int) and 0 <= schema_id < 2**31


def check_subject(subject: object) -> None:
    if not (isinstance(subject, str) and subject and subject.isprintable()):
        raise Refused(Code.BAD_SUBJECT, f"a subject must be printable text, not {subject!r:.200}")
    if subject.startswith((":.", ":*:")):
        raise Refused(Code.BAD_SUBJECT, f"{subject!r} names a context; pass that as context=")


def check_number(number: object) -> None:
    if type(number) is not int or not 0 < number < 2**31:
        message = f"a version must be 'latest' or a number from 1 up, not {number!r:.200}"
        raise Refused(Code.BAD_VERSION, message)


def check_context(context: object) -> None:
    if not (isinstance(context, str) and re.fullmatch(r"\.[\w.-]*", context)):
        raise Refused(
            Code.BAD_SUBJECT,
            f"a context is a dot, then letters, digits, '.', '_' or '-', not {context!r:.200}",
        )


def check_choice(name: str, value: object) -> None:
    noun, choices, code = _CHOICES[name]
    if value not in choices:
        raise Refused(code, f"unknown {noun} {value!r:.200}; use one of {', '.join(choices)}")


def check_kek_name(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[^\W\d][\w-]{0,255}", name)):
        raise Refused(
            Code.BAD_KEY,
            "a KEK's name starts with a letter, and has up to 256 letters, digits, '_' or '-', "
            f"unlike {name!r:.300}",
        )


def check_algorithm(algorithm: object) -> None:
    if algorithm not in (known := get_args(Algorithm)):
        message = f"unknown algorithm {algorithm!r:.200}; use one of {', '.join(known)}"
        raise Refused(Code.BAD_KEY, message)
