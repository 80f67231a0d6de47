"""Keeps `forward` from recomputing a producer's computed field with another version's formula."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.typed.field_mapping import Flattened
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.masked_fields import excluded_names
from wiretag.serdes.values.json_scalars import scalar_to_json


class Received(NamedTuple):
    """A record as it was read."""

    instance: Any
    """Built again, since the handler may have changed the one that it was given."""
    fields: dict[str, Any]


def keep_computed(
    records: Sequence[tuple[Flattened, Received | None]],
    received: Sequence[Received],
    writer_has: Callable[[str, Any], bool],
) -> None:
    """An unedited record gets what came in. Any other needs a formula that gives all that came in.

    `writer_has` says, of a field's name and the value that was read, whether the writer has it.
    """
    by_class = defaultdict[type, list[Received]](list)
    for each in received:
        by_class[type(each.instance)].append(each)
    differing: dict[object, dict[str, bool]] = {}
    for now, then in records:
        record, cls = now.mapping.record, type(now.instance)
        if not record.computed and now.mapping.serializers is None:
            continue
        if (cls, now.value_type) not in differing:
            found = [pair for each in by_class[cls] for pair in _differing(each, now, writer_has)]
            differing[cls, now.value_type] = dict(sorted(found))
        names = differing[cls, now.value_type]
        if then is None or not same(*(_held(each.instance, now) for each in (now, then))):
            if names:
                raise _another_formula(cls, next(iter(names)))
            continue
        for name, may_be_a_mask in names.items():
            if may_be_a_mask:
                raise _another_formula(cls, name)
        for name in record.computed:
            if name in then.fields and writer_has(name, then.fields[name]):
                now.fields[name] = then.fields[name]
            elif name in names:
                now.fields.pop(name, None)


def _differing(
    old: Received, like: Flattened, writer_has: Callable[[str, Any], bool]
) -> Iterator[tuple[str, bool]]:
    """The fields that the class computes otherwise, and whether it may mean to hide data by it."""
    record, written = like.mapping.record, flatten(old.instance, like.value_type)
    if not isinstance(written, dict):
        return
    # A model serializer can add fields too.
    for name in (written.keys() | record.computed.keys()) - record.fields.keys():
        ours, theirs = written.get(name), old.fields.get(name)
        if writer_has(name, theirs) and not _is_alike(ours, theirs):
            is_serialized = not same(ours, _held(old.instance, like).get(name))
            yield name, is_serialized or bool(excluded_names(record))


def _held(instance: Any, like: Flattened) -> Any:
    return flatten(instance, like.value_type, as_held=True)


def _is_alike(ours: Any, theirs: Any) -> bool:
    """Where JSON has no type, a time or a decimal is read as text."""
    return same(ours, theirs) or (isinstance(theirs, str) and scalar_to_json(ours) == theirs)


def _another_formula(cls: type, name: str) -> EncodeError:
    return EncodeError(
        f"{cls.__name__} computes another {name} than the one that came in, so its formula is not "
        f"the producer's. Update the class, or make {name} an ordinary field and set it in the "
        "handler"
    )
