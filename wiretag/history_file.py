"""The file in which `assert_compatible` keeps the versions of one event type."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.compatibility.contract_json import contract_from_json, contract_to_json
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.schema import Schema

_FORMAT = 1  # Files in it must stay readable for ever. "constraints" and "accepted" are optional.


class HistoryFile:
    """The recorded versions of one event type, oldest first, in a JSON file named after it."""

    def __init__(self, folder: Path, schema: Schema) -> None:
        if schema.name is None:
            raise SchemaError("a history is kept by the type's name, and this schema has none")
        self.path = folder / f"{quote(schema.name, safe='')}.json"
        try:
            self._entries = self._read()
            self.versions = [_contract(each, schema) for each in self._entries]
        except (ValueError, KeyError, TypeError, AttributeError, EncodeError) as error:
            raise SchemaError(f"{self.path} is not a history of schemas: {error!r}") from error

    def __contains__(self, contract: Contract) -> bool:
        return any(
            (each.schema, each.constraints or {}) == (contract.schema, contract.constraints or {})
            for each in self.versions
        )

    def append(self, contract: Contract) -> None:
        entry = contract_to_json(contract)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        contents = {"format": _FORMAT, "versions": [*self._entries, entry]}
        draft = self.path.with_suffix(".partial")
        draft.write_text(json.dumps(contents, indent=2) + "\n")
        draft.replace(self.path)

    def _read(self) -> list[Any]:
        if not self.path.exists():
            return []
        contents = json.loads(self.path.read_bytes())
        if contents["format"] != _FORMAT:
            raise SchemaError(f"{self.path} is in a newer format than this wiretag reads")
        return list(contents["versions"])


def _contract(entry: dict[str, Any], current: Schema) -> Contract:
    saved = contract_from_json(entry)
    return replace(saved, schema=saved.schema.counterpart(current) or saved.schema)
