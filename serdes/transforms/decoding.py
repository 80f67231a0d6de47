"""Undoes a deserializer's transforms, and only then finds the plan that reads the message."""

from collections.abc import Callable

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.event import Plan
from wiretag.serdes.plan_cache import PlanCache
from wiretag.serdes.schema_source import Wait
from wiretag.serdes.transforms.pipeline import Pipeline


class TransformedMessages:
    """Those of one schema id on one topic.

    They may need several plans, since the index of an Avro union of event types is in the body.
    `plan_for` makes the plan for a decoded message, and gives the length of its prefix.
    """

    def __init__(
        self,
        start: int,
        bind: Callable[[], Pipeline],
        plan_for: Callable[[bytes], tuple[Plan, int]],
    ) -> None:
        self._start, self._bind, self._plan_for = start, bind, plan_for
        self._pipeline: Pipeline | None = None
        self._plans = PlanCache()

    def decode(self, outer: Plan, message: bytes, wait: Wait) -> tuple[Plan, bytes]:
        """The plan, and the message as it was before its producer's transforms."""
        pipeline = self._pipeline or wait(self, self._bind, self._keep)
        try:
            message = pipeline.decode(message, self._start)
        except DecodeError as error:
            error.schema_id, error.offset, error.__context__ = outer.schema_id, None, None
            raise
        if (plan := self._plans.find(message, None)) is None:
            plan, length = self._plan_for(message)
            plan.decoded = pipeline.changes(plan.writer.name)
            self._plans.add(plan, message[:length], None, self._plans.generation)
        return plan, message

    def _keep(self, pipeline: Pipeline) -> Pipeline:
        self._pipeline = pipeline
        return pipeline
