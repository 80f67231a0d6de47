"""Rules of the kind CONDITION and the types CEL and CEL_FIELD, which a message must satisfy."""

from collections.abc import Callable
from typing import Any

from wiretag.serdes.errors import RuleError
from wiretag.serdes.rules.rule_sets import Rule
from wiretag.serdes.rules.tags import FieldTags
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import nesting_checked


def bind_condition(rule: Rule, schema: Schema, tags: FieldTags) -> Callable[[bytes], str | None]:
    """A function that says why a plaintext body breaks the rule, without quoting it; or None.

    Binding raises `RuleError` or `MissingExtra` if the rule cannot be run. The function raises
    `DecodeError` for a damaged body, and `RuleError` for one that is past the engine's limits.
    """
    from wiretag.serdes.rules.cel.values import CannotEvaluate

    problem = f"cannot run the rule {rule.name!r:.80} on {schema.described}"
    try:
        with nesting_checked():
            decode, judge = _bound(rule, schema.without_class(), tags)
    except RuleError as error:
        raise RuleError(f"{problem}: {error}.") from None

    def why_not(body: bytes) -> str | None:
        try:
            return judge(decode(body))
        except (CannotEvaluate, RuleError) as error:
            reason = str(error)
        except RecursionError:
            reason = "the message is nested too deeply"
        raise RuleError(f"{problem}: {reason}. Change the rule, or pass it in ignore_rules.")

    return why_not


def _bound(
    rule: Rule, schema: Schema, tags: FieldTags
) -> tuple[Callable[[bytes], Any], Callable[[Any], str | None]]:
    from wiretag.serdes.rules.cel import fields
    from wiretag.serdes.rules.cel.expression import Expression
    from wiretag.serdes.rules.cel.reading import pool_and_reader
    from wiretag.serdes.rules.cel.static_types import StaticTypes

    if rule.kind != "CONDITION" or rule.type not in ("CEL", "CEL_FIELD"):
        raise RuleError("wiretag runs CEL only as a condition, not as a transform")
    if not isinstance(rule.expr, str):
        raise RuleError("it has no expression")
    pool, decode = pool_and_reader(schema)
    types = StaticTypes(schema)
    if rule.type == "CEL_FIELD":
        expression = Expression(rule.expr, fields.VARIABLES, pool)
        return decode, fields.FieldCondition(rule, schema, tags, expression, types).why_not
    expression = Expression(rule.expr, ["message"], pool)
    expression.check(types, {"message": types.root})
    used = expression.fields_used("message")

    def judge(value: Any) -> str | None:
        variables = {"message": fields.message_variable(value, used)}
        applies = expression.applies(variables)
        return expression.why_not(variables) if applies is True else applies or None

    return decode, judge
