from collections.abc import Sequence
from typing import Self, final

from wiretag.serdes.arrow.columns import Filler

class Step: ...

@final
class AvroFiller(Filler):
    def __init__(self, root: Step) -> None: ...

@final
class NullStep(Step): ...

@final
class BooleanStep(Step): ...

@final
class FloatStep(Step): ...

@final
class DoubleStep(Step): ...

@final
class TextUuidStep(Step): ...

@final
class DurationStep(Step): ...

@final
class IntegerStep(Step):
    def __init__(self, lowest: int, highest: int, times: int = 1, over: int = 1) -> None: ...

@final
class PromotedStep(Step):
    def __init__(self, lowest: int, highest: int, single: bool) -> None: ...

@final
class BytesStep(Step):
    def __init__(self, is_text: bool, size: int = -1) -> None: ...

@final
class EnumStep(Step):
    def __new__(cls, symbols: Sequence[str | None]) -> Self: ...

@final
class DecimalStep(Step):
    def __init__(
        self, size: int, precision: int, written_precision: int, times: int, over: int
    ) -> None: ...

@final
class RecordStep(Step):
    def define(self, fields: Sequence[tuple[Step, int]], zero_width_fields: int) -> None: ...

@final
class UnionStep(Step):
    def __init__(self, branches: Sequence[Step]) -> None: ...

@final
class BranchStep(Step):
    def __init__(self, inner: Step, child: int) -> None: ...

@final
class DefaultStep(Step):
    def __init__(self, inner: Step, default: bytes) -> None: ...

@final
class ItemsStep(Step):
    def __init__(self, key: Step | None, item: Step, zero_width: bool) -> None: ...
