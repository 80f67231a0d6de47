from collections.abc import Callable, Iterable
from typing import Any, final

class Step:
    def applied(self, value: Any) -> Any: ...

KEEP: Step
LEAVE_OUT: Step

@final
class ObjectStep(Step):
    def define(
        self,
        unseen: Iterable[str],
        defaults: dict[str, Any],
        inner: dict[str, Step],
        known: Iterable[str],
        other: Callable[[str], Step] | None,
    ) -> None: ...

@final
class ArrayStep(Step):
    def define(self, steps: Iterable[Step]) -> None: ...

@final
class ChosenStep(Step):
    def __init__(self, choose: Callable[[Any], Step]) -> None: ...

def fresh(value: Any) -> Any: ...
