"""The JSON of a pydantic model or pydantic dataclass, which pydantic writes and reads."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

import pydantic
import pydantic_core

from wiretag.serdes.typed.json_schema.class_json import ClassJson
from wiretag.serdes.typed.json_schema.pydantic_schema import (
    OutputSchema,
    SampleSchema,
    require_readable,
    require_stated_names,
)

# pydantic-core's own default was another before 2.11.
_BY_ALIAS = inspect.signature(pydantic.BaseModel.model_dump_json).parameters["by_alias"].default
_NOT_SCHEMAS = ("default", "metadata", "expected", "members", "custom_error_context")
_HAS_PARTS = {
    *("model", "model-fields", "dataclass", "dataclass-args", "typed-dict", "definition-ref"),
    *("list", "tuple", "set", "frozenset", "dict"),
}
_OWN_METHODS = ("model_dump_json", "model_validate_json")


class PydanticJson(ClassJson):
    """It calls the compiled codecs that `model_dump_json` and `model_validate_json` would."""

    def __init__(self, hint: Any) -> None:
        super().__init__(hint)
        self._adapter = adapter = pydantic.TypeAdapter[Any](hint)
        adapter.rebuild()  # for `defer_build`, and for classes that were defined after it
        self._dumps_itself, loads_itself = (_overrides(hint, name) for name in _OWN_METHODS)
        to_json = adapter.serializer.to_json
        # Its warnings quote the payload, and what they warn of is checked in the body.
        self.dump = lambda instance: to_json(instance, by_alias=_BY_ALIAS, warnings=False)
        if self._dumps_itself:
            self.dump = lambda instance: instance.model_dump_json().encode()
        self.load = hint.model_validate_json if loads_itself else adapter.validator.validate_json
        self.dump_plain = pydantic_core.to_json

        self._nodes = nodes = list(_nodes(adapter.core_schema))
        serialized = [each for each in nodes if _is_users(each.get("serialization"))]
        self.has_serializers = self._dumps_itself or bool(serialized)
        self.serializers_reshape = self._dumps_itself or any(map(_has_parts, serialized))
        self.validators_reshape = loads_itself or any(map(_validator_reshapes, nodes))
        self.reads_what_fits = not self.has_serializers

    def output_schema(self) -> dict[str, Any]:
        require_readable(self._nodes, dumps_itself=self._dumps_itself)
        require_stated_names(self._nodes)
        return self._adapter.json_schema(mode="serialization", schema_generator=OutputSchema)

    def input_schema(self) -> dict[str, Any]:
        return self._adapter.json_schema(schema_generator=SampleSchema)

    def refusal(self, error: Exception) -> tuple[str, Iterator[str | int]] | None:
        if not isinstance(error, pydantic.ValidationError):
            return None
        first = error.errors(include_url=False, include_context=False, include_input=False)[0]
        return f"the class refuses it ({first['type']:.100})", iter(first["loc"])


def _overrides(cls: Any, method: str) -> bool:
    owner = next((each for each in getattr(cls, "__mro__", ()) if method in vars(each)), None)
    return owner not in (None, pydantic.BaseModel)


def _nodes(root: Any) -> Iterator[dict[str, Any]]:
    """The parts of a core schema."""
    pending = [root]
    for each in pending:
        if isinstance(each, list | tuple):
            pending += each
        elif isinstance(each, dict) and isinstance(each.get("type"), str):
            yield each
            pending += (part for key, part in each.items() if key not in _NOT_SCHEMAS)
        elif isinstance(each, dict):
            pending += each.values()


def _is_users(node: Any) -> bool:
    """Whether it calls a function that is not pydantic's own, as that of a URL is."""
    function = node and node.get("function")
    if isinstance(function, dict):
        function = function["function"]
    while isinstance(function, partial):
        function = function.func
    module = getattr(function, "__module__", None) or ""
    return function is not None and module.partition(".")[0] != "pydantic"


def _has_parts(node: dict[str, Any]) -> bool:
    return any(each["type"] in _HAS_PARTS for each in _nodes(node))


def _validator_reshapes(node: dict[str, Any]) -> bool:
    if node.get("post_init") or node.get("custom_init"):
        return True
    return _is_users(node) and (node["type"] == "function-plain" or _has_parts(node))
