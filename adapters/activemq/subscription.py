"""What a consumer asks the broker for: a queue, or a topic through a durable subscription."""

from dataclasses import dataclass

from wiretag.adapters.activemq.addresses import QUEUE, TOPIC
from wiretag.serdes.errors import BrokerError


@dataclass(frozen=True)
class Subscription:
    """`name` is None for a queue."""

    destination: str
    name: str | None
    prefetch: int

    def __post_init__(self) -> None:
        if type(self.prefetch) is not int or not 0 < self.prefetch < 2**15:
            raise BrokerError(f"prefetch must be from 1 to 32767, not {self.prefetch!r}")
        if self.destination.startswith(QUEUE) and self.name is not None:
            raise BrokerError("subscription= is for a topic, which is written /topic/NAME")
        if self.destination.startswith(TOPIC) and not self.name:
            raise BrokerError(
                "a topic keeps messages only for a durable subscription. "
                'Name one, such as subscription="billing".'
            )

    def __str__(self) -> str:
        return self.destination + (f", subscription {self.name!r}" if self.name else "")

    @property
    def client_id(self) -> str | None:
        """It has the topic too. The broker empties a subscription that is moved to another."""
        return self.name and f"{self.name}@{self.destination}"

    @property
    def headers(self) -> dict[str, str]:
        durable = {"activemq.subscriptionName": self.name} if self.name else {}
        return {
            "destination": self.destination,
            "activemq.prefetchSize": str(self.prefetch),
            **durable,
        }

    @property
    def origin(self) -> dict[str, str | None]:
        """For a dead letter's headers."""
        if self.name:
            return {"topic": self.destination, "subscription": self.name}
        return {"queue": self.destination.removeprefix(QUEUE)}
