"""A class and a schema together: all that a deserializer knows of typed events."""

from dataclasses import replace
from typing import Any

from wiretag.serdes.documents import nesting_checked
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.typed.builders import Builder
from wiretag.serdes.typed.fitting import Fitting, Misfit
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.hints import shape_of
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.outline import ANYTHING, outline_of
from wiretag.serdes.typed.restoring import restored
from wiretag.serdes.typed.shapes import Shape, spelled


class Binding:
    """Builds what one schema reads, and takes it apart again for `forward`."""

    def __init__(self, schema: Schema | None, hints: list[Any]) -> None:
        """With no `schema`, every value is checked as it is built."""
        shape: Shape = tuple(option for hint in hints for option in shape_of(hint))
        self._outline = outline_of(schema) if schema else ANYTHING
        try:
            with nesting_checked():
                fitting = Fitting(shape, self._outline)
        except Misfit as misfit:
            fitted = schema.described if schema else "a plain value"
            raise SchemaError(f"{spelled(shape)} does not fit {fitted}: {misfit.located}") from None
        self.builder: Builder | None = fitting.builder
        self.hides = fitting.hides
        self._lacking = fitting.lacking

    def narrowed(self, resolution: Resolution) -> Resolution:
        """What the class lacks of the schema is unseen, or not read at all."""
        added = set(resolution.defaulted)
        unseen = [path for path in self._lacking if added.isdisjoint(_enclosing(path))]
        defaulted = [path for path in resolution.defaulted if path not in self._lacking]
        return replace(resolution, unseen=(*resolution.unseen, *unseen), defaulted=(*defaulted,))

    def build(self, plain: Any) -> Any:
        """It leaves `plain` as it is."""
        return plain if self.builder is None else self.builder.build(plain, Origins(plain))

    def plain(self, value: Any, origins: Origins | None) -> Any:
        """An edited value as the schema would have read it."""
        if origins is None or not self.hides:
            return flatten(value, self._outline, origins)
        try:
            return restored(value, self._outline, origins)
        except RecursionError as error:
            raise EncodeError.of(error) from None


def _enclosing(path: str) -> list[str]:
    """`a[].b` is in `a`, and in itself."""
    return [path[:end] for end, each in enumerate(f"{path}.") if each in ".["]
