"""Compares a new producer with a topic's readers, or a new consumer with the messages it holds."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from wiretag.adapters.readers.census import NO_SCHEMA, Census, KnowsReaders, Reader, Unknown
from wiretag.adapters.tools.broker import Broker, RawMessage
from wiretag.adapters.tools.errors import UsageError
from wiretag.live.report import LiveFinding, LiveReport, described
from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.compatibility.reader_profile import Judgement, ReaderProfile
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.mismatches import TYPE_SKIPPED, TYPE_UNKNOWN, WRITER_UNKNOWN, Mismatch
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema
from wiretag.serdes.subjects import MessageContext

_Writer = tuple[object, Schema] | str
"""A message's schema id and schema, or else why it has none."""

_HIDDEN_QUEUES = Unknown(
    "broker",
    "hidden-queues",
    "only the management API lists an exchange's queues, so some readers may be hidden",
)


def census(
    broker: Broker, topic: str, options: Mapping[str, Any], field: str | None = None
) -> Census:
    found = _knowing(broker).census(topic, options)
    if found.may_include_others:
        found = replace(found, unknown=(*found.unknown, _HIDDEN_QUEUES))
    if field is None:
        return found
    having = tuple(each for each in found.readers if each.profile.reads(field))
    if not having:  # A path with a slip in it must not pass for a field that nobody reads.
        paths = {
            path for each in found.readers for one in each.profile.types for path in one.fields
        }
        similar = [each for each in sorted(paths) if _is_spelling_of(field, each)]
        if similar := similar or get_close_matches(field, paths, 1, 0.8):
            note = f"A field at {field}, but some readers have one at {similar[0]}."
            found = replace(found, not_seen=(*found.not_seen, note))
    return replace(found, readers=having)


def against_readers(
    new: Schema | type,
    topic: str,
    found: Census,
    *,
    today: Sequence[Schema | type],
    key: bool,
    ignore: Collection[str],
) -> LiveReport:
    writer, ignore = Contract.of(new), {ignore} if isinstance(ignore, str) else set(ignore)
    written = [each.counterpart(writer.schema) or each for each in map(as_schema, today)]
    findings: list[LiveFinding] = []
    judged, ignored, not_seen, unknown = [], [], list(found.not_seen), list(found.unknown)
    for reader in found.readers:
        if (profile := reader.key_profile if key else reader.profile) is None:
            continue
        if reader.service in ignore:
            ignored.append(reader.service)
            continue
        if not profile.types:  # Of a key: the census has already set such readers of values apart.
            unknown.append(Unknown("service", reader.service, NO_SCHEMA))
            continue
        judgements = _judgements(profile, writer, written)
        if found.may_include_others and all(map(_is_another_type, judgements.values())):
            not_seen.append(f"Whether {_place(reader)} gets this type, which it does not know.")
            continue
        judged.append(described(reader))
        skips = reader.skips_unknown_types and not key
        for schema, judgement in judgements.items():
            findings += _findings(judgement, schema, judged[-1], reader.service, skips)
    ignored += [each.name for each in unknown if each.name in ignore]
    not_seen += _idle(found)
    not_seen += [f"Any {name!r} to ignore." for name in sorted(ignore.difference(ignored))]
    return LiveReport(
        topic=topic,
        role="producer",
        judged=tuple(judged),
        findings=tuple(findings),
        unknown=tuple(each for each in dict.fromkeys(unknown) if each.name not in ignore),
        ignored=tuple(dict.fromkeys(ignored)),
        not_seen=tuple(dict.fromkeys(not_seen)),
    )


def against_writers(
    reader: Deserializer, topic: str, broker: Broker, *, key: bool, skips_unknown_types: bool
) -> LiveReport:
    profile = reader._profile()
    if not profile.types:
        raise UsageError("the deserializer has no schema, so it reads whatever was written")
    counts, first = Counter[_Writer](), dict[_Writer, RawMessage]()
    for writer, message in _writers(reader, topic, broker, key):
        counts[writer] += 1
        first.setdefault(writer, message)
    findings: list[LiveFinding] = []
    judged = []
    for writer, count in counts.items():
        tally = f"the {first[writer].place}" + (f" and {count - 1:,} more" if count > 1 else "")
        if isinstance(writer, tuple):
            judged.append(f"schema id {writer[0]}, {writer[1].name} ({tally})")
            judgements = _judgements(profile, Contract.of(writer[1]), today=[writer[1]])
            for schema, judgement in judgements.items():
                findings += _findings(judgement, schema, judged[-1], None, skips_unknown_types)
        else:
            unreadable = Judgement(None, [Mismatch(WRITER_UNKNOWN, "", writer)])
            findings += _findings(unreadable, None, tally, None, False)
    return LiveReport(topic=topic, role="consumer", judged=tuple(judged), findings=tuple(findings))


def _judgements(
    profile: ReaderProfile, writer: Contract, today: Sequence[Schema]
) -> dict[Schema, Judgement]:
    """One for each event type, since a deserializer reads a union's messages type by type."""
    branches = _branches(profile, writer.schema) if writer.cls is None else ()
    before = [one for each in today for one in _branches(profile, each) or [each]]
    writers = list(map(Contract.of, branches)) or [writer]
    return {each.schema: profile.judge(each, before) for each in writers}


def _branches(profile: ReaderProfile, schema: Schema) -> Sequence[Schema]:
    """The event types of a union that this reader would tell apart. Empty for another schema."""
    is_known = any(each.contract.schema.name == schema.name for each in profile.types)
    if profile.is_list and not is_known and (unmarked := schema.unmarked_types()):
        return unmarked
    records = schema.value_type().records if schema.name is None else ()
    return [found for each in records if each.name and (found := schema.type_named(each.name))]


def _writers(
    reader: Deserializer, topic: str, broker: Broker, key: bool
) -> Iterator[tuple[_Writer, RawMessage]]:
    if key and not broker.has_topics:
        raise UsageError("a routing key has no schema")
    context = MessageContext(topic if broker.has_topics else None, "key" if key else "value")
    for message in _knowing(broker).held(topic):
        if (data := message.key if key else message.value) is None:
            continue
        context.headers = message.headers
        try:
            if (writer := reader._writer_of(data, context)) is None:
                reader(data, context)  # A fallback may read it.
                continue
            yield writer, message
        except DecodeError as error:
            yield error.located, message


def _findings(
    judgement: Judgement, writer: Schema | None, subject: str, service: str | None, skips: bool
) -> Iterator[LiveFinding]:
    for each in judgement.mismatches:
        rule = TYPE_SKIPPED if skips and each.rule is TYPE_UNKNOWN else each.rule
        yield LiveFinding(
            **vars(replace(each, rule=rule)),
            hurts="old readers" if service else "new readers",
            against=None,
            service=service,
            subject=subject,
            _schemas=(writer, judgement.reader),
        )


def _idle(found: Census) -> list[str]:
    """A broker shows a consumer that has no service= only while it is connected."""
    busy = {e.group for e in found.readers if any(one.state == "running" for one in e.instances)}
    idle = (each.group for each in found.readers if each.group and each.group not in busy)
    return [
        f"Whether a build with no service= has read as {each} since it stopped." for each in idle
    ]


def _knowing(broker: Broker) -> KnowsReaders:
    if not isinstance(broker, KnowsReaders):
        raise UsageError("only the consumers of Kafka and RabbitMQ announce themselves")
    return broker


def _is_another_type(judgement: Judgement) -> bool:
    return any(each.rule is TYPE_UNKNOWN for each in judgement.mismatches)


def _place(reader: Reader) -> str:
    return f"{reader.service} (queue {reader.group})" if reader.group else reader.service


def _is_spelling_of(given: str, path: str) -> bool:
    """As when the `[]` are left out, or the outer fields."""
    plain, other = (each.replace("[]", "").lower() for each in (given, path))
    return other == plain or ("." in path and other.endswith(f".{plain}"))
