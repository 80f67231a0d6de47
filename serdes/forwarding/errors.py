"""The errors of `forward`, where it would otherwise lose data or have to guess."""

from wiretag.serdes.errors import EncodeError, RuleError


class UnrecognisedPart(EncodeError):
    """`forward` cannot tell which object of the old message a new object replaces."""


def left_decoded(decoded: tuple[str, ...]) -> EncodeError:
    return EncodeError(
        f"the deserializer's transforms decoded {', '.join(decoded):.500}, which no transform of "
        "this serializer would encode again. Give the serializer transforms= that do. To send the "
        "decoded data on purpose, publish event.value"
    )


def left_decrypted(subject: str, paths: tuple[str, ...]) -> RuleError:
    return RuleError(
        f"the event came with {', '.join(paths):.500} encrypted, and no rule of subject "
        f"{subject!r} would encrypt that again. Declare one there, for a schema with the same "
        "tags. To send plaintext on purpose, publish event.value"
    )


def left_sealed(paths: tuple[str, ...]) -> RuleError:
    return RuleError(
        f"the event has {', '.join(paths):.500} encrypted, and its deserializer has no key for "
        "that, so it cannot be encrypted again. Give the deserializer a kms= that has the key. To "
        "drop what it cannot see, publish event.value"
    )


def possibly_rebuilt(removed: str) -> UnrecognisedPart:
    return UnrecognisedPart(
        f"this is a new object, and the old {removed} is gone. If this is that part, rebuilt, it "
        "would lose data that this reader cannot see. Make a changed copy with "
        "event.replace(old, **changes), or call event.carry(old, new). If it is another part, call "
        "event.carry(None, new)"
    )


def from_another_event() -> UnrecognisedPart:
    return UnrecognisedPart(
        "this part came from another event, and would lose the fields that this reader cannot see. "
        "To keep them, read both events with a schema that has them. To let them go, call "
        "event.carry(None, part) on the event that is forwarded"
    )


def symbol_from_another_event() -> UnrecognisedPart:
    return UnrecognisedPart(
        "this symbol came from another event, whose writer gave one that this reader lacks and "
        "reads as the default. To keep it, add it to the reader's enum. To write the default, call "
        "event.carry(None, symbol) on the event that is forwarded"
    )


def left_out_of_a_copy(name: str) -> UnrecognisedPart:
    return UnrecognisedPart(
        "only the writer's schema declares this property, and a copy of its object lacks it. To "
        "keep it, call event.carry(old, new). To remove it, del it from the object that was read, "
        "or from event.replace(old)",
        name,
    )


def indistinguishable_scalars() -> UnrecognisedPart:
    return UnrecognisedPart(
        "some of its values look alike to this reader but were written differently, such as enum "
        "symbols that it lacks, and the edit does not show which is which. Update the reader's "
        "schema, or call event.carry(None, collection) to write them as this reader sees them"
    )
