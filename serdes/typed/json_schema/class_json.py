"""What wiretag needs of the library that writes and reads a class's JSON."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any


class ClassJson(ABC):
    """One class, with its library's schemas and codecs."""

    dump: Callable[[Any], bytes]
    """The JSON that the library writes for an instance."""
    load: Callable[[bytes], Any]
    """The instance that the library reads from JSON."""
    dump_plain: Callable[[Any], bytes]
    """The JSON of any value that the library knows."""

    reads_what_fits = False
    """Whether it is known to read what it writes, if that fits the schema."""
    has_serializers = False
    """Whether the user's own code decides some of its JSON."""
    serializers_reshape = False
    """Whether that code is given a list or a record, whose parts it may move."""
    validators_reshape = False
    """The same, of the code that runs when it is read."""

    def __init__(self, hint: Any) -> None:
        self.hint = hint

    @abstractmethod
    def output_schema(self) -> dict[str, Any]:
        """Describes what `dump` writes. Raises `SchemaError` if `load` could not read that."""

    @abstractmethod
    def input_schema(self) -> dict[str, Any]:
        """Describes what `load` takes."""

    @abstractmethod
    def refusal(self, error: Exception) -> tuple[str, Iterator[str | int]] | None:
        """Why and where `load` refused a body. Only the steps may come from the payload."""
