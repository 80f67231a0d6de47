"""What a broker supplies: facts about its messages, and the few calls that do I/O."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Protocol, TypeVar

from wiretag.adapters.delivery.actions import Poll, Work
from wiretag.adapters.delivery.metadata_columns import Getter, Metadata
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event

M_contra = TypeVar("M_contra", contravariant=True)

Backlog = Callable[[Any], bool]
"""Says whether a message was already on the broker at the moment when this was made."""
StandIn = Callable[[Deserializer], Any]
"""Makes what takes a deserializer's place: an object with its `read` and `_writer_of`."""


class Source(Protocol[M_contra]):
    """What `ConsumerState` needs to know about a topic or a queue. None of it does I/O."""

    broker: str
    """Its name in lower case, for interceptors."""
    commits_offsets: bool
    """True if a commit covers all before it in its partition, and false if it is one message's."""
    has_dead_letter: bool

    @property
    def assignment(self) -> tuple[Any, ...] | None:
        """What it is subscribed to. None until it has joined its group or opened its queue."""

    @property
    def is_ready(self) -> bool:
        """Whether it is subscribed, and not known to have lost its connection."""

    @property
    def waiting_for(self) -> str | None:
        """What keeps it from fetching, for a person."""

    @property
    def lag(self) -> int | None:
        """About how many messages it has yet to fetch. None while the broker has not said."""

    @property
    def is_paused(self) -> bool:
        """Whether it fetches no more, since too many messages are uncommitted."""

    def read(self, message: M_contra, /) -> Event:
        """Raises `Miss` where it would have to ask the registry."""

    def reader_with(self, stand_in: StandIn, /) -> Callable[[M_contra], Any]:
        """`read`, with all its checks, but with something else to read the values."""

    @property
    def metadata(self) -> Mapping[Metadata, Getter]:
        """The columns that `arrow_batches` can add."""

    def key(self, message: M_contra, /) -> Hashable:
        """Workers keep the messages of one key in order. None needs no order."""

    def place(self, message: M_contra, /) -> str:
        """Where it is, for a person."""

    def origin(self, message: M_contra, /) -> Mapping[str, object]:
        """Where it is, for its dead letter's headers."""

    def backlog(self) -> Backlog: ...


class Transport(Protocol):
    """A broker's client. It tells the state what was received and what was revoked."""

    def open(self) -> None:
        """Subscribes, unless it has already."""

    def poll(self, request: Poll) -> None: ...

    def keep_alive(self) -> None:
        """Polls while a handler is waiting, if the broker needs that. Never raises."""

    def perform(self, work: Work) -> None:
        """Any thread may send a dead letter. A refusal goes to its `settle`."""

    def use_transactions(self, producer: Any) -> None:
        """From now on one of `producer`'s transactions is always open. None aborts the last."""

    def close(self) -> None: ...


class AsyncTransport(Protocol):
    """`Transport`, for an event loop."""

    async def open(self) -> None: ...

    async def poll(self, request: Poll) -> None: ...

    def keep_alive(self) -> None: ...

    async def perform(self, work: Work) -> None: ...

    async def use_transactions(self, producer: Any) -> None: ...

    async def close(self) -> None: ...
