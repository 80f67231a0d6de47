"""Runs CEL expressions on messages, with Google's C++ engine. It needs the extra `cel`.

The engine checks an expression against the types of `static_types`, and runs it on the untyped
values of `values`, so that `message.price > 0` works for any kind of number.
"""

from wiretag.serdes.errors import MissingExtra

try:
    import google.protobuf  # noqa: F401

    from wiretag.serdes.rules.cel import engine  # noqa: F401
except ImportError as error:
    raise MissingExtra.of("A CEL condition", "cel", error) from error
