"""Undoes a message's transforms and rules, and finds the plan that reads it."""

from collections.abc import Callable
from functools import partial

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.event import Plan
from wiretag.serdes.plan_cache import PlanCache
from wiretag.serdes.schema_source import Wait
from wiretag.serdes.transforms.fields import Edit, has_cycle
from wiretag.serdes.transforms.pipeline import Pipeline
from wiretag.serdes.transforms.transform import KeyNotCached
from wiretag.serdes.values.field_paths import is_within, types_at


class TransformedMessages:
    """Those of one schema id on one topic.

    They may need several plans, since the index of an Avro union of event types is in the body.
    `plan_for` makes the plan for a message whose body is decoded, and gives its prefix's length.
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
        self._steps: dict[Plan, list[Edit]] = {}

    def decode(self, outer: Plan, message: bytes, wait: Wait) -> tuple[Plan, bytes]:
        """The plan, and the message as it was before its producer's transforms."""
        pipeline, start = self._pipeline or wait(self, self._bind, self._keep), self._start
        while True:
            try:
                opened = pipeline.decode_body(message, start)
                plan = self._plans.find(opened, None) or self._add_plan(opened)
                if (steps := self._steps.get(plan)) is None:
                    steps = wait((self, plan), partial(self._bind_fields, pipeline, plan))
                if not steps:
                    return plan, opened
                body = opened[start:]
                for step in steps:
                    body = step(body)
                return plan, opened[:start] + body
            except KeyNotCached as caught:
                key, fetch = caught.args
            except DecodeError as error:
                error.schema_id, error.offset, error.__context__ = outer.schema_id, None, None
                raise
            wait(key, fetch)

    def _keep(self, pipeline: Pipeline) -> Pipeline:
        self._pipeline = self._pipeline or pipeline
        return self._pipeline

    def _add_plan(self, message: bytes) -> Plan:
        plan, length = self._plan_for(message)
        self._plans.add(plan, message[:length], None, self._plans.generation)
        return plan

    def _bind_fields(self, pipeline: Pipeline, plan: Plan) -> list[Edit]:
        steps: list[Edit] = []
        if not plan.is_refusal:
            steps, changes = pipeline.decoding(plan.writer.name, partial(_lacks, plan))
            plan.decoded |= changes
        self._steps[plan] = steps
        return steps


def _lacks(plan: Plan, path: str) -> bool:
    """Whether it is certain that nothing at this path of the writer's reaches the handler.

    A path does not name one place in a union or in a recursive type, nor through an upgrade.
    """
    reader, writer = plan.reader_schema, plan.writer
    if plan.rewrite is None or "<" in path or has_cycle(writer.value_type()):
        return False
    # A schema that declares it would hold ciphertext to its constraints, whatever its class lacks.
    is_validated = writer.self_describing and bool(types_at(reader.value_type(), path))
    return is_within(path, plan.unseen) and not is_validated
