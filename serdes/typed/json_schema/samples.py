"""Makes random instances of a class, by having its library read samples of what it takes."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from random import Random
from typing import Any

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.samples import ValidatingSampler
from wiretag.serdes.typed.json_schema.deriving import class_json, input_schema
from wiretag.serdes.typed.json_schema.reading import InstanceLoader
from wiretag.serdes.values.samples import COST_OF_A_REFUSED_OVERRIDE, no_sample


class ClassSampler:
    """Draws only the refused field again, since several would seldom be right at once."""

    def __init__(self, schema: JsonSchema) -> None:
        self._input = input_schema(schema.source_class)
        self._input.source_class = schema.source_class
        self._loader = InstanceLoader(self._input)

    def instance(self, random: Random, redraws: int, fixed: Mapping[str, Any]) -> Any:
        library = class_json(self._input.source_class)
        given = json.loads(library.dump_plain(dict(fixed)), parse_float=Decimal)
        value = self._input.sample(random)
        while True:
            try:
                body = self._input._encoding.dumps(value | given if given else value)
                return self._loader.build(body, None)
            except DecodeError as refusal:
                name = re.split(r"[.\[]", refusal.path)[0]
                if (redraws := redraws - (COST_OF_A_REFUSED_OVERRIDE if name in given else 1)) < 0:
                    raise no_sample(refusal, name in given) from refusal
                value = self._redrawn(value, "" if name in given else name, random)

    def _redrawn(self, value: Any, name: str, random: Random) -> Any:
        cases = self._input._root.cases_of("object")
        if len(cases) != 1 or not isinstance(value, dict) or name not in cases[0].declared:
            return self._input.sample(random)
        node = cases[0].part(name)
        examples = [each for listed in node.said("examples") for each in listed]
        if examples and random.random() < 0.5:
            return value | {name: random.choice(examples)}
        return value | {name: ValidatingSampler(random).sample(node, 1)}
