"""Keeps FastStream from having committed a message that must wait.

Over confluent-kafka, it acknowledges by committing, asynchronously, whatever has been polled. If
that runs late, it also covers the next message, which a restart would then skip.
"""

import asyncio
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaException, Message, TopicPartition

_TIMEOUT = 5


async def take_back_commit(msg: Any) -> None:
    """Call it before each pause. A failure is left to the next call."""
    raw = getattr(msg, "raw_message", None)
    if not (isinstance(raw, Message) and msg.is_manual):
        return
    own = TopicPartition(raw.topic(), raw.partition(), raw.offset())  # type: ignore[arg-type]

    def rewind() -> None:
        client = msg.consumer.consumer
        [committed] = client.committed([TopicPartition(own.topic, own.partition)], _TIMEOUT)
        if committed.offset > own.offset:
            client.commit(offsets=[own], asynchronous=False)

    # On the client's own thread, which may be closing it. After that, it raises RuntimeError.
    with suppress(KafkaException, RuntimeError):
        await asyncio.get_running_loop().run_in_executor(msg.consumer._thread_pool, rewind)
