"""A serializer or a deserializer for every topic, or one for each: `{topic: serde}`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from wiretag.adapters.serde_arguments import never_waiting
from wiretag.serdes.errors import BrokerError


def matches(pattern: str, topic: str) -> bool:
    """As in a subscription, where a name that starts with ^ is a regular expression."""
    return bool(re.match(pattern, topic)) if pattern.startswith("^") else pattern == topic


class ByTopic:
    """Finds a topic's serde. With `required`, the argument's name, a topic must have one."""

    def __init__(
        self,
        given: object,
        required: str | None = None,
        prepare: Callable[[Any], Any] = never_waiting,
    ) -> None:
        by_topic = given if isinstance(given, Mapping) else {"^": given}
        self.serdes = {topic: prepare(serde) for topic, serde in by_topic.items()}
        self._required = required

    def get(self, topic: str) -> Any:
        if topic in self.serdes:
            return self.serdes[topic]
        patterns = [each for each in self.serdes if matches(each, topic)]
        if len(patterns) > 1:
            raise BrokerError(f"topic {topic!r} matches each of {patterns}. Give it its own entry.")
        if not patterns and self._required:
            raise BrokerError(f"there is no {self._required} for topic {topic!r}. Add one for it.")
        return self.serdes[patterns[0]] if patterns else None
