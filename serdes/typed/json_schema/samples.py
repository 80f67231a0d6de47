"""Makes random instances of a class, by having its library read samples of what it takes."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from decimal import Decimal
from random import Random
from typing import Any

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.model import Node
from wiretag.serdes.formats.json_schema.samples import ValidatingSampler
from wiretag.serdes.typed.json_schema.deriving import class_json, input_schema
from wiretag.serdes.typed.json_schema.extremes import examples_of, extremes_of
from wiretag.serdes.typed.json_schema.reading import InstanceLoader
from wiretag.serdes.typed.refused_fields import with_common_text
from wiretag.serdes.values.samples import COST_OF_A_REFUSED_OVERRIDE, no_sample


class ClassSampler:
    """Draws only the refused field again, since several would seldom be right at once."""

    def __init__(self, schema: JsonSchema) -> None:
        self._input = input_schema(schema.source_class)
        self._input.source_class = schema.source_class
        self._loader = InstanceLoader(self._input)

    def instance(
        self, random: Random, redraws: int, fixed: Mapping[str, Any], extremes: bool
    ) -> Any:
        library = class_json(self._input.source_class)
        given = json.loads(library.dump_plain(dict(fixed)), parse_float=Decimal)
        sampler = _ListedSampler(random, extremes_of, 0.5 if extremes else 0)
        value = sampler.sample(self._input._root)
        refusals: dict[str, DecodeError] = {}
        counts = Counter[str]()
        while True:
            try:
                body = self._input._encoding.dumps(value | given if given else value)
                return self._loader.build(body, None)
            except DecodeError as refusal:
                refusals[refusal.path] = refusal
                counts[refusal.path] += 1
                name = re.split(r"[.\[]", refusal.path)[0]
                if (redraws := redraws - (COST_OF_A_REFUSED_OVERRIDE if name in given else 1)) < 0:
                    # The last refusal may be of a field that chance usually gets right.
                    usual = refusal if name in given else refusals[counts.most_common(1)[0][0]]
                    raise no_sample(usual, name in given) from usual
                if random.random() < 0.3:
                    value = with_common_text(value, refusal, random)
                else:
                    value = self._redrawn(value, "" if name in given else name, random)

    def _redrawn(self, value: Any, name: str, random: Random) -> Any:
        sampler = _ListedSampler(random, examples_of, random.choice([0, 0.5, 1, 1]))
        cases = self._input._root.cases_of("object")
        if len(cases) != 1 or not isinstance(value, dict) or name not in cases[0].declared:
            return sampler.sample(self._input._root)
        return value | {name: sampler.sample(cases[0].part(name), 1)}


class _ListedSampler(ValidatingSampler):
    """At any depth, has a `chance` of taking one of the values that `listed` gives."""

    checks_formats = False  # The class judges them, and may take a time with no offset.

    def __init__(self, random: Random, listed: Callable[[Node], list[Any]], chance: float) -> None:
        super().__init__(random)
        self._listed, self._chance = listed, chance

    def sample(self, node: Node, depth: int = 0) -> Any:
        listed = self._listed(node)
        if listed and self._random.random() < self._chance:
            return self._random.choice(listed)
        return super().sample(node, depth)
