"""For `run(exactly_once=)`: a producer's output is committed together with a consumer's offsets."""

from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from math import inf
from time import monotonic
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from wiretag.adapters.background_call import BackgroundCall
from wiretag.adapters.delivery.actions import DRAIN_TIMEOUT
from wiretag.adapters.delivery.output import OutputTracker
from wiretag.adapters.kafka import errors
from wiretag.adapters.kafka.client import ProducerClient
from wiretag.adapters.log import logger
from wiretag.adapters.outage import Outage
from wiretag.serdes.errors import BrokerError

_CALL_TIMEOUT = 1.0
_COORDINATOR_TIMEOUT = 60.0  # By then Kafka aborts the transaction, by default.


class Transactions:
    """Begins, commits and aborts a producer's transactions. One is always open, until `close`."""

    def __init__(self, producer: Any, consumer: Consumer, output: OutputTracker) -> None:
        client = getattr(producer, "_client", None)
        if not isinstance(client, ProducerClient) or not client.is_transactional:
            raise BrokerError("exactly_once= takes a Kafka producer that has a transactional.id")
        if producer._is_independent or client.transactions_of is not None:
            raise BrokerError("exactly_once= needs a producer of its own that is not independent")
        self.client, self._producer = client, client.connected()
        self._consumer, self._output = consumer, output
        self._outage = Outage("Kafka's transaction coordinator")
        self._is_open = False
        self.note_membership()
        if not client.has_transactions_ready:
            self._call(self._producer.init_transactions)
            client.has_transactions_ready = True
        self._begin()
        client.transactions_of = output

    def note_membership(self) -> None:
        """Call it before each poll.

        After losing its partitions, a client has no generation, and Kafka would not fence its
        commit. An earlier one is fenced, and the poll reports any loss from before it.
        """
        self._membership = self._consumer.consumer_group_metadata()

    def commit(self, messages: list[Message]) -> bool:
        """Of the offsets after `messages`. False if the transaction must be aborted instead."""
        offsets = [TopicPartition(m.topic(), m.partition(), m.offset() + 1) for m in messages]  # type: ignore[arg-type,operator]
        if not self._call(partial(self._send_offsets, offsets)):
            return False
        if not self._call(self._producer.commit_transaction):
            return False
        self._begin()
        return True

    def abort(self) -> None:
        self._call(self._producer.abort_transaction)
        self._begin()

    def close(self) -> None:
        try:
            if self._is_open:
                self._call(self._producer.abort_transaction)
        finally:
            self.client.transactions_of = None

    def _send_offsets(self, offsets: list[TopicPartition], timeout: float) -> None:
        """On another thread, since the client ignores `timeout` while it seeks the coordinator."""
        send = self._producer.send_offsets_to_transaction
        call = BackgroundCall(partial(send, offsets, self._membership, timeout))
        call.start()
        if not wait([call.outcome], _COORDINATOR_TIMEOUT).done:
            self._is_open = False
            raise BrokerError(
                "the transactional producer cannot go on: it has not reached the group's "
                f"coordinator in {_COORDINATOR_TIMEOUT:g} s. Make a new producer and consumer."
            )
        call.outcome.result()

    def _begin(self) -> None:
        self._is_open = self._call(lambda _: self._producer.begin_transaction())

    def _call(self, call: Callable[[float], object]) -> bool:
        """Waits out an outage, for a while longer even once the consumer has been stopped."""
        give_up_at = inf
        while True:
            try:
                call(_CALL_TIMEOUT)
            except KafkaException as caught:
                error = caught.args[0]
            else:
                self._outage.end()
                return True
            if error.txn_requires_abort():
                logger.warning(
                    "A transaction is aborted, and its events will be handled again: %s",
                    error.str(),
                )
                return False
            if not self._output.is_running:
                give_up_at = min(give_up_at, monotonic() + DRAIN_TIMEOUT)
            if not error.retriable() or monotonic() > give_up_at:
                self._is_open = False
                raise BrokerError(
                    f"the transactional producer cannot go on: {errors.explained(error)}. "
                    "Make a new producer and a new consumer."
                )
            self._outage.pause(error.str())
