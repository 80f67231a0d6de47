"""Compares the announcements with the queues that an exchange leads to."""

import asyncio
from collections import Counter
from collections.abc import Collection
from time import time

from aiormq import ChannelLockedResource, ChannelNotFoundEntity

from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.announcements import DAILY, DAY, roll_call
from wiretag.adapters.rabbitmq.tools.blocking_session import BlockingSession
from wiretag.adapters.rabbitmq.tools.streams import between, last_offset
from wiretag.adapters.readers.announcement import NAME
from wiretag.adapters.readers.census import Census, Sighting, Unknown, counted, decoded

_LATEST = 5_000
"""So many of each minute's announcements are read, or five for each instance if that is more."""
_ALL_QUEUES = (
    "Which queues are bound to exchange {!r}, since AMQP cannot say. So these are the readers of "
    "all queues, and one whose consumers have no service= is missing. --management URL mends both."
)


async def exists(session: BlockingSession, name: str, *, as_exchange: bool) -> bool:
    if not as_exchange:
        return await _consumer_count(session, name) is not None
    channel = await session.new_channel()
    try:
        await channel.exchange_declare(name, passive=True)
    except ChannelNotFoundEntity:
        return False
    await channels.close(channel)
    return True


async def census(session: BlockingSession, name: str, queues: Collection[str] | None) -> Census:
    """`queues` are those that `name` leads to, if that is known."""
    # These come first, so that a consumer that starts meanwhile has had time to announce itself.
    consumers = {queue: await _consumer_count(session, queue) for queue in sorted(queues or ())}
    sightings, unknown = await _sightings(session)
    now = time()
    readers, unusable = counted(sightings, lambda each: queues is None or each.name in queues, now)
    running, announced = Counter[str](), set()
    for each in sightings:
        if each.is_within_a_week(now):
            for source in each.said.sources:
                announced.add(source.name)
                running[source.name] += each.is_running(now)
    for queue, count in consumers.items():
        if count:
            present = await _consumer_count(session, roll_call(queue))
            running[queue] = min(running[queue], present or 0)
        if count is not None and queue not in announced:
            unknown.append(Unknown("queue", queue, "no consumer of it has announced itself"))
        elif count is not None and count > running[queue]:
            reason = f"only {running[queue]} of its {count} consumers have announced themselves"
            unknown.append(Unknown("queue", queue, reason))
    not_seen = (_ALL_QUEUES.format(name),) if queues is None else ()
    return Census(tuple(readers), (*unusable, *unknown), not_seen, queues is None)


async def _consumer_count(session: BlockingSession, queue: str) -> int | None:
    """None if there is no such queue."""
    channel = await session.new_channel()
    try:
        return (await channel.queue_declare(queue, passive=True)).consumer_count or 0
    except ChannelLockedResource:  # It is exclusive to another connection.
        return 0
    except ChannelNotFoundEntity as error:
        if channels.is_missing(error):
            return None
        raise
    finally:
        await channels.close(channel)


async def _sightings(session: BlockingSession) -> tuple[list[Sighting], list[Unknown]]:
    ends = await asyncio.gather(_end(session, DAILY), _end(session, NAME))
    daily, unknown = decoded(dict(await _messages(session, DAILY, ends[0], None)))
    open_count = sum(not each.closed and each.time > time() - 2 * DAY for each in daily)
    messages = await _messages(session, NAME, ends[1], max(_LATEST, 5 * open_count))
    recent, also_unknown = decoded(dict(messages))
    read_from = min([time(), *(each.time for each in decoded(dict(messages[:1]))[0])])
    # One that died before the announcements that were read may have lived for up to another day.
    found = {e.key: Sighting(e, max(e.time, min(e.time + DAY, read_from))) for e in daily}
    found |= {each.key: Sighting(each, each.time) for each in recent}
    found |= {each.key: Sighting(each, each.time) for each in daily if each.closed}
    return list(found.values()), list(dict.fromkeys(unknown + also_unknown))


async def _end(session: BlockingSession, stream: str) -> int | None:
    is_there = await _consumer_count(session, stream) is not None
    return await last_offset(session, stream) if is_there else None


async def _messages(
    session: BlockingSession, stream: str, last: int | None, count: int | None
) -> list[tuple[str, bytes]]:
    """The key and the body of the `count` up to the offset `last`, or of all."""
    if last is None:
        return []
    messages = between(session, stream, 0 if count is None else max(last - count, 0), last)
    return [
        (key, each.body)
        async for each in messages
        if (key := each.header.properties.correlation_id)
    ]
