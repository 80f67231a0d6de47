"""Makes random instances of a class, by having its library read samples of what it takes."""

import re
from random import Random
from typing import Any

from wiretag.serdes.errors import DecodeError, SchemaError
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.samples import ValidatingSampler
from wiretag.serdes.typed.json_schema.deriving import input_schema
from wiretag.serdes.typed.json_schema.reading import InstanceLoader


class ClassSampler:
    """Draws only the refused field again, since several would seldom be right at once."""

    def __init__(self, schema: JsonSchema) -> None:
        self._input = input_schema(schema.source_class)
        self._input.source_class = schema.source_class
        self._loader = InstanceLoader(self._input)

    def instance(self, random: Random, redraws: int) -> Any:
        value = self._input.sample(random)
        while True:
            try:
                return self._loader.build(self._input._encoding.dumps(value), None)
            except DecodeError as refusal:
                if (redraws := redraws - 1) < 0:
                    raise SchemaError(
                        f"no random sample passed the class's validators: {refusal.located}. "
                        "Give the field examples"
                    ) from refusal
                value = self._redrawn(value, re.split(r"[.\[]", refusal.path)[0], random)

    def _redrawn(self, value: Any, name: str, random: Random) -> Any:
        cases = self._input._root.cases_of("object")
        if len(cases) != 1 or not isinstance(value, dict) or name not in cases[0].declared:
            return self._input.sample(random)
        node = cases[0].part(name)
        examples = [each for listed in node.said("examples") for each in listed]
        if examples and random.random() < 0.5:
            return value | {name: random.choice(examples)}
        return value | {name: ValidatingSampler(random).sample(node, 1)}
