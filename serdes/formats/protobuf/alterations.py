"""Finds where a registry's printing of a message means something else than the original."""

from wiretag.serdes.formats.protobuf.model import Field, Message


def first_alteration(ours: Message, held: Message) -> str | None:
    pairs = [(ours, held)]
    seen = set(pairs)
    for message, other in pairs:
        if message.by_number.keys() != other.by_number.keys():
            return f"{message.name} has other fields there"
        for field in message.fields:
            theirs = other.by_number[field.number]
            before, after = _meaning(field, message), _meaning(theirs, message)
            if changed := [aspect for aspect in before if before[aspect] != after[aspect]]:
                return f"{message.name}.{field.name} differs there in {changed[0]}"
            if field.message and theirs.message and (field.message, theirs.message) not in seen:
                seen.add((field.message, theirs.message))
                pairs.append((field.message, theirs.message))
    return None


def _meaning(field: Field, owner: Message) -> dict[str, object]:
    """A map may be held as its entries, whose fields then gain presence and mean the same."""
    has_value = field.absent is not None and not owner.is_entry
    return {
        "its name": field.name,
        "its type": (field.kind, field.message and field.message.name),
        "its label": (field.repeated, field.required, field.oneof),
        "its symbols": field.enum and field.enum.numbers,
        "whether its enum is closed": field.enum and field.enum.closed,
        "its presence or its default": repr(field.default) if has_value else None,
    }
