"""How far a consumer's fetching is behind the ends that the latest fetches reported."""

from confluent_kafka import Consumer, KafkaException, TopicPartition

from wiretag.adapters.kafka.seeks import Partition


class Lag:
    """Measures a consumer's lag from the high watermarks that the client has cached."""

    def __init__(self, *, starts_at_end: bool) -> None:
        self.starts: dict[Partition, int] = {}
        """Where it began. The client knows its position only once it has had a message."""
        self._starts_at_end = starts_at_end

    def measure(self, client: Consumer, assignment: tuple[Partition, ...]) -> int | None:
        try:
            positions = client.position([TopicPartition(*each) for each in assignment])
            ends = [client.get_watermark_offsets(each, cached=True) for each in positions]
            if any(high < 0 for _, high in ends):
                return None
            unknown = [p for p in positions if p.offset < 0 and _key(p) not in self.starts]
            for each in client.committed(unknown, 1) if unknown else ():
                low, high = client.get_watermark_offsets(each, cached=True)
                reset = high if self._starts_at_end else max(low, 0)
                self.starts[_key(each)] = reset if each.offset < 0 else each.offset
        except KafkaException:
            return None
        return sum(
            max(high - (each.offset if each.offset >= 0 else self.starts[_key(each)]), 0)
            for each, (_, high) in zip(positions, ends, strict=True)
        )


def _key(partition: TopicPartition) -> Partition:
    return partition.topic, partition.partition
