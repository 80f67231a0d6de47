"""Schema files as people keep them: in folders of shared types, with comments."""

import json

import pytest

from tests.serdes.support import record
from wiretag import Avro, Deserializer, JsonSchema, MessagePack, Registry, SchemaError, Serializer

MONEY = {"type": "record", "name": "shop.Money", "fields": [{"name": "cents", "type": "long"}]}
ORDER = {"type": "record", "name": "shop.Order", "fields": [{"name": "total", "type": "Money"}]}
VALUE = {"total": {"cents": 5}}


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def round_trip(schema):
    registry = Registry("memory://")
    return Deserializer(registry)(Serializer(registry, schema, subject="s")(VALUE))


@pytest.mark.parametrize("name", ["Money.avsc", "shop/types.avsc"])
def test_an_avro_type_is_found_at_any_depth_of_an_import_folder(tmp_path, name):
    save(tmp_path, {"a/Order.avsc": ORDER, f"common/{name}": MONEY, "common/.old/Money.avsc": "{"})
    assert (
        round_trip(Avro.load(tmp_path / "a/Order.avsc", import_paths=tmp_path / "common")) == VALUE
    )


def test_an_avro_type_that_a_folder_has_twice_is_refused(tmp_path):
    save(tmp_path, {"a/Order.avsc": ORDER, "c/v1/Money.avsc": MONEY, "c/v2/Money.avsc": MONEY})
    with pytest.raises(SchemaError, match=r"v1.Money\.avsc and .*v2.Money\.avsc"):
        Avro.load(tmp_path / "a/Order.avsc", import_paths=[tmp_path / "c"])


@pytest.mark.parametrize("form", [JsonSchema, MessagePack])
@pytest.mark.parametrize(
    "reference", ["types/money.json", "https://example.com/1-0/m.json", "urn:m"]
)
def test_a_json_schema_is_found_by_path_or_by_id(tmp_path, form, reference):
    money = {"$id": reference if ":" in reference else "m", "required": ["cents"]}
    order = {"$id": "https://example.com/2/o.json", "properties": {"total": {"$ref": reference}}}
    save(tmp_path, {"a/o.json": order, "c/types/money.json": money, "c/notes.json": "not JSON"})
    assert round_trip(form.load(tmp_path / "a/o.json", import_paths=[tmp_path / "c"])) == VALUE


def test_two_different_files_with_one_id_are_refused(tmp_path):
    save(tmp_path, {"o.json": {"$ref": "urn:m"}, "a.json": {"$id": "urn:m"}})
    save(tmp_path, {"b.json": {"$id": "urn:m", "type": "string"}})
    with pytest.raises(SchemaError, match=r"a\.json and .*b\.json both have"):
        JsonSchema.load(tmp_path / "o.json", import_paths=[tmp_path])


@pytest.mark.parametrize("form", [Avro, JsonSchema])
def test_a_misspelt_import_folder_is_named(tmp_path, form):
    with pytest.raises(SchemaError, match="no folder comon"):
        form.load(tmp_path / "a", import_paths=["comon"])


def test_comments_are_dropped_but_not_from_within_text(tmp_path):
    text = json.dumps(MONEY | {"doc": 'a " /* b */ // c'}, indent=1)
    save(tmp_path, {"a.avsc": f'/* It\'s "ours".\n */ {text.replace("[", "[ // fields")} // end'})
    assert Avro.load(tmp_path / "a.avsc") == Avro(text)


@pytest.mark.parametrize(
    ("form", "text"),
    [
        (Avro, '/* one\n two */ {"type": "int",\n "type": "long"}'),
        (Avro, '/* one\n two */ {"type":\n int}'),
        (JsonSchema, '{"title": "{", "$defs": {"title": {},\n "a": {"enum": [],\n "enum": 1}}}'),
    ],
)
def test_a_fault_in_the_text_gives_its_line(form, text):
    with pytest.raises(SchemaError, match="line 3"):
        form(text)


def test_a_namespace_may_be_one_that_java_allows():
    assert record("db-1.2024.Row", id="long").name == "db-1.2024.Row"
