"""A copy of a message that is to be dead-lettered, with headers that say why."""

from collections.abc import Mapping
from typing import Any

from wiretag.adapters import headers
from wiretag.adapters.delivery import interceptors
from wiretag.adapters.delivery.errors import delivery_error
from wiretag.adapters.delivery.interceptors import Incoming
from wiretag.adapters.delivery.output import Receipt
from wiretag.adapters.delivery.records import ConsumerRecord
from wiretag.adapters.log import logger


class DeadLetter:
    """The transport sends the copy and calls `settle`. Until then the message is not committed."""

    def __init__(
        self,
        record: ConsumerRecord[Any],
        broker: str,
        origin: Mapping[str, object],
        place: str,
        receipt: Receipt,
    ) -> None:
        assert record.rejection is not None
        kind, cause, schema_id, self._count = record.rejection
        self.record, self.message, self.receipt = record, record.message, receipt
        receipt.is_dead_letter = True
        self._place, self._kind = place, kind
        self._incoming = Incoming(broker, origin, record.message, schema_id, record.attempts or 1)
        self._facts = {"error": kind, "reason": headers.reason_for(cause), "schema-id": schema_id}
        self._facts |= {"attempts": record.attempts or None, **origin}

    def header_choices(self) -> list[headers.Pairs]:
        return headers.dead_letter_choices(self.message, self._facts)

    def settle(self, failure: object = None, *, retriable: bool = False) -> None:
        """Takes the broker's answer."""
        if failure is not None:
            reason = f"the message at {self._place} was not dead-lettered: {failure}"
            return self.receipt.fail(delivery_error(reason, retriable=retriable))
        named = "" if self._facts["schema-id"] is None else ", schema id {schema-id}"
        summary = f"{{error}}{named}: {{reason}}".format_map(self._facts)
        if self._facts["error"] == "Rejected":
            summary = "its handler rejected it"  # Its own words may quote the payload.
        logger.warning("Dead-lettered the message at %s: %s", self._place, summary)
        self._count.set_aside += 1
        interceptors.dead_lettered(self._incoming, self._kind)
        return self.receipt.withdraw()
