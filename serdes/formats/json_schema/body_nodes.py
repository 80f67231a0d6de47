"""The writer and the reader of a whole body: their slow paths, for a value that is not valid."""

from functools import cached_property
from typing import Any

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.json_schema.allowed_types import place_of
from wiretag.serdes.formats.json_schema.codec import CheckedReader, CheckedWriter
from wiretag.serdes.formats.json_schema.encoding import Encoding
from wiretag.serdes.formats.json_schema.match import Match
from wiretag.serdes.formats.json_schema.model import Node
from wiretag.serdes.formats.json_schema.reading import Defaults, Steps
from wiretag.serdes.formats.json_schema.validation_errors import fault
from wiretag.serdes.formats.json_schema.values import Floats, Values


class BodyWriter(CheckedWriter):
    """Writes a value. If it is not valid, fills in required defaults, or says what is wrong."""

    def __init__(self, encoding: Encoding, root: Node, *, formats: bool) -> None:
        self._root, self._formats = root, formats
        self.objects = root.cases_of("object")
        values = _values(root, Floats.GIVEN)
        super().__init__(encoding, place_of(root), values, root.validator(formats=formats))

    def mend(self, value: Any) -> Any:
        """A required property that was left out is written as its default."""
        try:
            value = self._required.first.applied(value)
        except DecodeError as error:
            raise EncodeError(error.reason, error.path) from None
        if not self._root.accepts(value, formats=self._formats):
            raise fault(self._root, value, formats=self._formats, is_own=True)
        return value

    @cached_property
    def _required(self) -> Steps:
        return Steps(Match(self._root, self._root), defaults=Defaults.REQUIRED)


class BodyReader(CheckedReader):
    """Reads a body as the reader's schema. It does not check `format`, which few writers do."""

    def __init__(
        self,
        encoding: Encoding,
        match: Match,
        *,
        defaults: Defaults = Defaults.ALL,
        floats: Floats = Floats.ROUNDED,
    ) -> None:
        self._floats = Floats.GIVEN if encoding.binary else floats
        self._encoding, self._match, self._defaults = encoding, match, defaults
        self.steps = Steps(match, defaults=defaults)
        root = match.reader
        is_valid = root.validator(formats=False)
        values = _values(root, self._floats)
        super().__init__(encoding, place_of(root), values, is_valid, self.steps.first)

    def mend(self, value: Any, body: bytes) -> Any:
        """Defaults can themselves break a rule, such as `maxProperties`."""
        if self._defaults is not Defaults.REQUIRED:
            return self._sparing.decode(body)
        error = fault(self._match.reader, value, formats=False)
        raise DecodeError(error.reason, error.path)

    @cached_property
    def _sparing(self) -> "BodyReader":
        return BodyReader(
            self._encoding, self._match, defaults=Defaults.REQUIRED, floats=self._floats
        )

    @cached_property
    def with_digits(self) -> "BodyReader":
        """For a message in which an integer is written with a point or an exponent."""
        return BodyReader(
            self._encoding, self._match, defaults=self._defaults, floats=Floats.CHECKED
        )


def _values(root: Node, floats: Floats) -> Values:
    model = root.model
    return Values(model.binary, model.binary and "'contentEncoding'" in repr(model.targets), floats)
