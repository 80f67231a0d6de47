from collections.abc import Callable
from typing import Any

from wiretag.serdes.codec.nodes import Reader, Writer
from wiretag.serdes.formats.json_schema.encoding import Encoding
from wiretag.serdes.formats.json_schema.steps import Step
from wiretag.serdes.formats.json_schema.values import Place, Values

class CheckedWriter(Writer):
    def __init__(
        self, encoding: Encoding, place: Place, values: Values, is_valid: Callable[[Any], bool]
    ) -> None: ...

class LimitedBody(Reader):
    def __init__(self, encoding: Encoding) -> None: ...

class CheckedReader(Reader):
    def __init__(
        self,
        encoding: Encoding,
        place: Place,
        values: Values,
        is_valid: Callable[[Any], bool],
        step: Step,
    ) -> None: ...
