"""Compares the announcements with the groups that Kafka says read a topic."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from time import monotonic, sleep, time
from typing import Any, NamedTuple

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaError, KafkaException
from confluent_kafka.admin import AclOperation, AdminClient  # type: ignore[attr-defined]

from wiretag.adapters.kafka.tools.partitions import bounds_of, fetch, partitions_of
from wiretag.adapters.kafka.topics import matches
from wiretag.adapters.readers.announcement import NAME, Source
from wiretag.adapters.readers.census import Census, Sighting, Unknown, counted, decoded
from wiretag.adapters.tools.broker import TIMEOUT
from wiretag.serdes.errors import BrokerError

_STARTING = (KafkaError.COORDINATOR_LOAD_IN_PROGRESS, KafkaError.COORDINATOR_NOT_AVAILABLE)


class _Group(NamedTuple):
    reads_topic: bool
    """Whether it has offsets on the topic, or a member that is assigned some of it."""
    members: dict[str, str]
    """Where each is, by its id: those with partitions of the topic, and those with none at all."""
    error: str | None = None


def census(admin: AdminClient, consumer: Consumer, topic: str) -> Census:
    partitions_of(consumer, topic)  # A misspelt topic has no readers, and must not pass for safe.
    # The groups come first, so that a member that joins meanwhile has had time to announce itself.
    groups = _groups(admin, topic)
    announced, unknown = decoded(_latest(consumer))
    now, members = time(), {member for each in groups.values() for member in each.members}
    # A member of its group is running, whatever has become of its announcements.
    sightings = [
        Sighting(each, now if each.member in members and not each.closed else each.time)
        for each in announced
    ]
    covers = partial(_covers, topic)
    readers, unusable = counted(sightings, covers, now)
    known = {
        each.said.group
        for each in sightings
        if each.is_within_a_week(now) and any(map(covers, each.said.sources))
    }
    known_members = {each.member for each in announced}
    for name, group in sorted(groups.items()):
        strangers = [place for id_, place in group.members.items() if id_ not in known_members]
        if group.error:
            unknown.append(Unknown("group", name, f"it cannot be looked at: {group.error}"))
        elif group.reads_topic and name not in known:
            unknown.append(
                Unknown("group", name, "it reads the topic, and has not announced itself")
            )
        elif strangers and name in known:
            reason = (
                f"it has members that have not announced themselves: {', '.join(strangers[:5])}"
            )
            unknown.append(Unknown("group", name, reason))
    return Census(tuple(readers), (*unusable, *unknown, *_hidden_groups(admin)))


def _covers(topic: str, source: Source) -> bool:
    try:
        return matches(source.name, topic)
    except re.error:  # No consumer can subscribe to that.
        return False


def _latest(consumer: Consumer) -> dict[str, bytes]:
    try:
        bounds = bounds_of(consumer, NAME)
    except KafkaException as error:
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return {}
        raise BrokerError(f"Kafka, topic {NAME!r}: {error.args[0].str()}") from error
    batches = fetch(consumer, NAME, bounds, None, follow=False)
    latest = {each.key(): each.value() for batch in batches for each in batch}
    return {key.decode(errors="replace"): body for key, body in latest.items() if key and body}


def _groups(admin: AdminClient, topic: str) -> dict[str, _Group]:
    deadline = monotonic() + TIMEOUT
    while (listed := admin.list_consumer_groups(request_timeout=TIMEOUT).result()).errors:
        if listed.errors[0].code() not in _STARTING or monotonic() > deadline:
            raise BrokerError(f"Kafka did not list every consumer group: {listed.errors[0].str()}")
        sleep(0.2)
    names = [each.group_id for each in listed.valid]
    described = admin.describe_consumer_groups(names, request_timeout=TIMEOUT) if names else {}
    ask: Callable[..., Any] = admin.list_consumer_group_offsets
    offsets = {
        name: ask([ConsumerGroupTopicPartitions(name)], request_timeout=TIMEOUT)[name]
        for name in names
    }
    return {name: _group(topic, described[name], offsets[name]) for name in names}


def _group(topic: str, described: Future[Any], offsets: Future[Any]) -> _Group:
    try:
        committed, members = offsets.result().topic_partitions, described.result().members
    except KafkaException as error:
        is_gone = error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND
        return _Group(False, {}, None if is_gone else error.args[0].str())
    reads_topic = any(each.topic == topic and each.offset >= 0 for each in committed or ())
    found = {}
    for each in members:
        topics = {one.topic for one in each.assignment.topic_partitions}
        reads_topic |= topic in topics
        if topic in topics or not topics:
            found[each.member_id] = f"{each.client_id} at {each.host.lstrip('/')}"
    return _Group(reads_topic, found)


def _hidden_groups(admin: AdminClient) -> Iterator[Unknown]:
    """Without this right, Kafka leaves groups out of its list and does not say so."""
    cluster = admin.describe_cluster(include_authorized_operations=True, request_timeout=TIMEOUT)
    allowed = cluster.result().authorized_operations
    if allowed is not None and AclOperation.DESCRIBE not in allowed:
        reason = "this user may not describe the cluster, so some groups may be hidden from it"
        yield Unknown("broker", "hidden-groups", reason)
