import json
import pickle
import socket
from random import Random

import pytest
from jsonschema import Draft202012Validator

from tests.cli.command import rehearse
from tests.serdes.formats.json_schema.helpers import (
    DRAFT_2020,
    INT,
    NULL,
    NUMBER,
    TEXT,
    array,
    closed,
    default,
    record,
    ref,
)
from wiretag import (
    Deserializer,
    EncodeError,
    JsonSchema,
    MessagePack,
    Registry,
    SchemaError,
    Serializer,
)
from wiretag.serdes.formats.catalog import load_schema

ORDER = record("id", id=INT) | {"title": "Order"}
MONEY = closed("cents", cents=INT, currency=default(TEXT, "EUR"))


def save(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document, indent=1))
    return path


def fits(schema, value):
    try:
        schema.writer().encode(value)
    except EncodeError:
        return False
    return True


@pytest.mark.parametrize(("form", "schema_id"), [(JsonSchema, 848544970), (MessagePack, 916685402)])
def test_embedded_ids_never_change(form, schema_id):
    assert Registry("memory://").register("s", form(ORDER)) == schema_id


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_the_same_however_it_was_saved(form, tmp_path, encoding):
    path = tmp_path / "order.json"
    path.write_text(json.dumps(ORDER, indent=4, sort_keys=True), encoding, newline="\r\n")
    assert form.load(path) == form(ORDER) == pickle.loads(pickle.dumps(form.load(path)))


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"type": "int"}, "type': 'int' is not valid"),
        ({"required": True}, "required': True is not valid"),
        ({"pattern": "("}, "pattern': '(' is not valid"),
        ({"anyOf": {}}, "expected a list of schemas"),
        ({"items": "string"}, "a schema is an object or a bool"),
        (ref("typo"), "'#/definitions/typo' is not in the schema"),
        ({"$ref": "absent.json"}, "'absent.json' is not in the schema"),
    ],
)
def test_a_fault_is_given_with_its_line_and_overlooked_in_a_registrys_schema(
    form, tmp_path, fault, reason
):
    path = save(tmp_path / "order.json", {"properties": {"a": {"allOf": [{}, fault]}, "b": INT}})
    with pytest.raises(SchemaError, match=r"order\.json: line 7, at '#/properties/a/") as caught:
        form.load(path)
    assert reason in str(caught.value)

    stored = form.from_registry(path.read_text(), {})
    assert [fits(stored, {"b": each}) for each in (1, "1")] == [True, False]
    with pytest.raises(SchemaError):
        stored.validate()


@pytest.mark.parametrize(
    "given",
    [
        '{"a": 1, "a": 2}',
        '{"minimum": NaN}',
        "[]",
        None,
        {"default": b"a"},
        '{"not":' * 5000 + "{}" + "}" * 5000,
        {"contentMediaType": "application/vnd.apache.thrift.compact"},
        {"$ref": "#/a/0", "a": [{"not": {"$ref": f"#/a/{n + 1}"}} for n in range(3000)]},
    ],
    ids=range(8),
)
def test_what_is_no_usable_schema_is_refused(form, given):
    with pytest.raises(SchemaError):
        form(given)


def test_load_follows_references_and_the_registry_keeps_them(form, tmp_path):
    save(tmp_path / "common/money.json", MONEY)
    save(tmp_path / "common/all types.json", {"$defs": {"a/b": {"$ref": "money.json"}}})
    order = record(
        net={"$ref": "common/all%20types.json#/$defs/a~1b"},
        tax={"$ref": "https://example.com/shop/common/money.json"},
    )
    path = save(tmp_path / "order.json", order | {"$id": "https://example.com/shop/order.json"})
    url, value = f"sqlite:///{tmp_path}/schemas.db", {"net": {"cents": 1}, "tax": {"cents": 2}}
    with Registry(url) as registry:
        message = Serializer(registry, schema := form.load(path), subject="orders")(value)
    with Registry(url) as registry:
        event = Deserializer(registry).read(message)
    assert event.writer == schema == pickle.loads(pickle.dumps(schema))
    assert event.value == {key: money | {"currency": "EUR"} for key, money in value.items()}
    assert not fits(event.writer, {"net": {}})


def test_files_cannot_need_each_other(tmp_path):
    save(tmp_path / "b.json", record(a={"$ref": "a.json"}))
    with pytest.raises(SchemaError, match=r"it and a\.json import each other"):
        JsonSchema.load(save(tmp_path / "a.json", record(b={"$ref": "./b.json"})))


def test_two_versions_of_one_import_do_not_mix():
    def version(kind):
        amount = JsonSchema(kind | {"$id": "https://example.com/amount"})
        return JsonSchema({"$ref": "amount.json"}, imports={"amount.json": amount})

    imports = {"old.json": version(INT), "new.json": version(TEXT)}
    schema = JsonSchema(record(**{name: {"$ref": name} for name in imports}), imports=imports)
    assert fits(schema, {"old.json": 1, "new.json": "1"})
    assert not fits(schema, {"new.json": 1})


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef", "$schema", "$id"])
def test_a_schema_makes_us_fetch_no_url_and_open_no_file(form, tmp_path, monkeypatch, keyword):
    """Were the file read, it would refuse every value."""
    path = save(tmp_path / "refusing.json", {"not": {}})
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/refusing.json"
        for place in (url, path.as_uri(), str(path), path.name):
            own = {keyword: place}
            if keyword == "$id":
                own = {"$id": place.replace("refusing", "own"), "$ref": path.name}
            document = DRAFT_2020 | own | {"properties": {"a": own}}
            stored = form.from_registry(json.dumps(document), {})
            assert stored.resolve(stored).reader.decode(stored.writer().encode({"a": 1}))
            if keyword != "$schema":
                with pytest.raises(SchemaError, match="nothing is fetched"):
                    form(document)
        for place in (url, path.as_uri(), str(path)):
            with pytest.raises(SchemaError, match="nothing is fetched"):
                form.load(save(tmp_path / "own.json", {"$ref": place}))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("draft", "schema", "good", "bad"),
    [
        ("draft-04", {"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ("draft-07", {"$ref": "#a", "maximum": 0, "$defs": {"a": INT | {"$id": "#a"}}}, 1, "1"),
        ("draft-07", {"items": [INT], "additionalItems": TEXT}, [1, "a"], [1, 1]),
        ("draft-07", {"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ("draft-07", {"$ref": "http://json-schema.org/draft-07/schema#"}, INT, {"type": 1}),
        ("draft/2019-09", {"$ref": "#/$defs/a", "maximum": 0, "$defs": {"a": INT}}, 0, 1),
        ("draft/2019-09", {"dependentRequired": {"a": ["b"]}}, {"b": 1}, {"a": 1}),
        ("draft/2020-12", {"contains": INT, "minContains": 2}, [1, 1], [1]),
    ],
)
def test_each_draft_means_what_it_says(draft, schema, good, bad):
    schema = JsonSchema(schema | {"$schema": f"https://json-schema.org/{draft}/schema"})
    assert (fits(schema, good), fits(schema, bad)) == (True, False)


def test_a_dynamic_reference_goes_to_the_outermost_anchor():
    anchor = DRAFT_2020 | {"$dynamicAnchor": "node"}
    tree = JsonSchema(anchor | record(next={"$dynamicRef": "#node"}))
    strict = JsonSchema(anchor | {"$ref": "tree", "required": ["id"]}, imports={"tree": tree})
    assert [fits(each, {"id": 1, "next": {}}) for each in (tree, strict)] == [True, False]


def test_a_generated_schema_is_named_after_the_definition_that_it_points_to():
    assert JsonSchema({"$ref": "#/$defs/a", "$defs": {"a": ORDER}}).name == "Order"
    assert JsonSchema({"allOf": [ORDER]}).name is None


@pytest.mark.parametrize(
    "schema",
    [
        TEXT | {"pattern": r"^[A-Z]{3}-\d{4}(\.[a-z]+)*(EU|US)?$", "maxLength": 12},
        record("a", "b", a=TEXT | {"format": "date-time"}, b=TEXT | {"format": "email"}),
        NUMBER | {"exclusiveMinimum": 0, "exclusiveMaximum": 1},
        INT | {"minimum": 10**30, "multipleOf": 7},
        array({"enum": [1, 2, 3]}) | {"minItems": 3, "uniqueItems": True},
        record("a", "b", a={"anyOf": [{"$ref": "#"}, NULL]}, b=array({"$ref": "#"})),
        {"type": "object", "patternProperties": {"^x-": INT}, "minProperties": 2},
        record("a", a={"enum": [1]}) | {"if": record("a"), "then": record("b")},
        TEXT | {"pattern": r"^(a+)-\1-\1-\1$", "examples": ["a-a-a-a"]},
    ],
)
def test_samples_fit(schema):
    for seed in range(10):
        Draft202012Validator(schema).validate(JsonSchema(schema).sample(Random(seed)))


def test_a_schema_that_nothing_fits_has_no_sample():
    with pytest.raises(SchemaError, match="no value"):
        JsonSchema(record("a", "b", a={"$ref": "#"}, b={"$ref": "#"})).sample(Random(0))


def test_versions_can_be_rehearsed(form, tmp_path):
    versions = [closed("id", id=INT), closed("id", id=INT, total=default(MONEY, {"cents": 0}))]
    paths = [
        save(tmp_path / f"{number}.json", json.loads(form(each | {"title": "Order"}).text))
        for number, each in enumerate(versions)
    ]
    assert type(load_schema(paths[0])) is form
    done = rehearse(*paths)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "total" in done.stdout
