"""Puts an event into Dramatiq's own JSON message, and takes it out again.

Dramatiq passes that message on as it is for a retry, a delay or a callback. So those need no
registry, and keep a newer producer's fields.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

from dramatiq import Actor, Message, MessageProxy

from wiretag.adapters.fingerprints import FingerprintCheck, HeaderCache
from wiretag.adapters.origins import event_to_forward, value_of
from wiretag.adapters.serde_arguments import as_deserializer, as_serializer, require_prefix
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext

_BODY = "wiretag-body"


class EventActor(Actor[..., Any]):
    """An actor that `EventBroker.actor` made. Sending it an `Event` forwards that."""

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        serializer: Serializer[Any],
        deserializer: Deserializer[Any],
        as_event: bool,
        **settings: Any,
    ) -> None:
        require_prefix(as_serializer(serializer), "Dramatiq")
        self._as_event, self._deserializer = as_event, as_deserializer(deserializer)
        self._serializer, self._fingerprints = serializer, HeaderCache(serializer, None)
        self._waiting = FingerprintCheck(deserializer)
        self._unwaiting = FingerprintCheck(self._deserializer)
        super().__init__(fn, **settings)

    def message_with_options(
        self, *, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None, **options: Any
    ) -> Message[Any]:
        if not args or (data := self._write(args[0])) is None:
            raise EncodeError(f"{self.actor_name} takes an event as its first positional argument")
        envelope = dict([(_BODY, b64encode(data).decode()), self._fingerprints.header(data, None)])
        return super().message_with_options(args=(envelope, *args[1:]), kwargs=kwargs, **options)

    def read(self, args: tuple[Any, ...], *, may_wait: bool) -> Event:
        """Unless `may_wait`, raises `Miss` where it would ask the registry."""
        check = self._waiting if may_wait else self._unwaiting
        if not args:
            raise DecodeError("it has no positional argument to hold the event")
        if not isinstance(args[0], dict) or _BODY not in args[0]:  # For `fallback=`, if any.
            return check.read(json.dumps(args[0]).encode(), MessageContext(None))
        try:
            data = b64decode(args[0][_BODY], validate=True)
        except (TypeError, ValueError):
            raise DecodeError("its event is not in base64") from None
        return check.read(data, MessageContext(None, "value", args[0]))

    def hand_over(self, message: MessageProxy, event: Event) -> None:
        """Changes only the proxy. The message behind it, which a retry sends, keeps the bytes."""
        first = event if self._as_event else value_of(event, self._deserializer)
        vars(message).update(args=(first, *message.args[1:]))

    def _write(self, value: Any) -> bytes | None:
        event = event_to_forward(value, self._serializer)
        return self._serializer(value) if event is None else self._serializer.forward(event)
