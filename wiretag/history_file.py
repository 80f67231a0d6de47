"""The file in which `assert_compatible` keeps the versions of one event type."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.formats.catalog import parse_schema
from wiretag.serdes.schema import Schema
from wiretag.serdes.typed.constraints import constraint_from_json, constraint_to_json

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
        entry = _saved(contract.schema)
        if contract.constraints is not None:
            constraints = contract.constraints.items()
            entry["constraints"] = {key: constraint_to_json(each) for key, each in constraints}
        if contract.accepted is not None:
            entry["accepted"] = contract.accepted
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
    schema, constraints = _restored(entry), entry.get("constraints")
    if constraints is not None:
        constraints = {key: constraint_from_json(each) for key, each in constraints.items()}
    schema = schema.counterpart(current) or schema
    return Contract(schema, constraints, accepted=entry.get("accepted"))


def _saved(schema: Schema) -> dict[str, Any]:
    imports = {name: _saved(each) for name, each in schema.imports.items()}
    return {"schemaType": schema.schema_type, "schema": schema.text, "imports": imports}


def _restored(saved: dict[str, Any]) -> Schema:
    imports = {name: _restored(each) for name, each in saved["imports"].items()}
    return parse_schema(saved["schemaType"], saved["schema"], imports)
