"""A `Contract` as JSON data. History files and announcements hold it, so it must stay readable."""

from typing import Any

from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.formats.catalog import parse_schema
from wiretag.serdes.schema import Schema
from wiretag.serdes.typed.constraints import constraint_from_json, constraint_to_json


def contract_to_json(contract: Contract) -> dict[str, Any]:
    entry = _saved(contract.schema)
    if contract.constraints is not None:
        constraints = contract.constraints.items()
        entry["constraints"] = {key: constraint_to_json(each) for key, each in constraints}
    if contract.accepted is not None:
        entry["accepted"] = contract.accepted
    return entry


def contract_from_json(entry: dict[str, Any]) -> Contract:
    """Of a document with several types, its schema is the first."""
    constraints = entry.get("constraints")
    if constraints is not None:
        constraints = {key: constraint_from_json(each) for key, each in constraints.items()}
    return Contract(_restored(entry), constraints, accepted=entry.get("accepted"))


def _saved(schema: Schema) -> dict[str, Any]:
    imports = {name: _saved(each) for name, each in schema.imports.items()}
    return {"schemaType": schema.schema_type, "schema": schema.text, "imports": imports}


def _restored(saved: dict[str, Any]) -> Schema:
    imports = {name: _restored(each) for name, each in saved["imports"].items()}
    return parse_schema(saved["schemaType"], saved["schema"], imports)
