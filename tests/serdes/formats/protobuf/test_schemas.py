import importlib
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from grpc_tools import protoc

from tests.cli.command import ENVIRONMENT, cells, rehearse
from tests.serdes.formats.protobuf.helpers import generated, in_base64, proto, schema
from wiretag import Deserializer, Protobuf, Registry, SchemaError, Serializer, WiretagError

MONEY = 'syntax = "proto3"; package shop; message Money { int64 cents = 1; }'
ORDER = """syntax = "proto3";
package shop;
import "shop/money.proto";  // import "not/this.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/descriptor.proto";
option java_package = "import 'nor/this.proto'; // shop";
extend google.protobuf.FieldOptions { string unit = 50000; }
message Order {
  map<string, Money> prices = 1;
  message Line { optional int32 item_count = 1 [(unit) = "each", json_name = "n"]; }
  google.protobuf.Timestamp placed_at = 2;
}
"""
NESTED = proto("map<int32, int32> m = 1; message A { int32 a = 1; } message B { int32 b = 1; }")


@pytest.fixture
def order_file(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/money.proto").write_text(MONEY)
    (tmp_path / "shop/order.proto").write_text(ORDER)
    return tmp_path / "shop/order.proto"


def test_imports_become_references_and_well_known_types_do_not(order_file):
    registry, order = Registry("memory://"), Protobuf.load(order_file)
    data = Serializer(registry, order)({"prices": {"net": {"cents": 5}}})
    assert registry.subjects() == ["shop.Order", "shop/money.proto"]
    assert Deserializer(registry)(data) == {"prices": {"net": {"cents": 5}}, "placed_at": None}
    assert order == Protobuf(ORDER, imports={"shop/money.proto": Protobuf(MONEY)})


def test_an_embedded_id_never_changes(order_file):
    assert Registry("memory://").register("s", Protobuf.load(order_file)) == 955411017


def test_protocs_python_module_is_the_same_schema_and_pickles(order_file, tmp_path, monkeypatch):
    sources = ["shop/money.proto", "shop/order.proto"]
    known = f"-I{protoc._get_resource_file_name('grpc_tools', '_proto')}"
    assert (
        protoc.main(["protoc", f"-I{tmp_path}", known, f"--python_out={tmp_path}", *sources]) == 0
    )
    monkeypatch.syspath_prepend(tmp_path)
    order = importlib.import_module("shop.order_pb2").Order
    for cls, name in [(order, None), (order.Line, "Line")]:
        from_class, from_text = Protobuf(cls), Protobuf.load(order_file, name)
        assert from_class == from_text == pickle.loads(pickle.dumps(from_text))
        assert type(pickle.loads(pickle.dumps(from_class)).sample(Random(0))) is cls


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_as_a_clean_one(order_file, encoding):
    clean = Protobuf.load(order_file)
    order_file.write_bytes(ORDER.replace("\n", "\r\n").encode(encoding))
    assert Protobuf.load(order_file).text == clean.text


def test_spacing_and_comments_do_not_count_and_all_else_does():
    assert Protobuf(MONEY) == Protobuf(MONEY.replace(";", " ;\n/* why */")) == schema(MONEY)
    changes = [("= 1", "= 2"), ("cents", "pence"), ("= 1", "= 1 [deprecated = true]")]
    assert len({schema(MONEY), *(schema(MONEY.replace(*each)) for each in changes)}) == 4


def test_errors_name_the_file_and_the_line_and_print_nothing(order_file, capfd):
    order_file.with_name("money.proto").write_text("message Money {\n  optional Coin c = 1;\n}")
    with pytest.raises(SchemaError, match=r'order.proto: .*money.proto: line 2: "Coin" is not def'):
        Protobuf.load(order_file)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("money", "reason"),
    [
        (b'import "shop/order.proto";', "import each other"),
        (b'import "coins.proto";', "cannot find the import 'coins.proto'"),
        (b'import "../shop/order.proto";', "must be a relative path"),
        (b"// caf\xe9", "not valid UTF-8"),
        (b" " * 2**20 + b";", r"limits\.schema_bytes"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_import_that_cannot_be_loaded(order_file, money, reason):
    order_file.with_name("money.proto").write_bytes(money)
    with pytest.raises(SchemaError, match=reason):
        Protobuf.load(order_file)


def test_import_paths(order_file, tmp_path):
    before = Protobuf.load(order_file)
    (tmp_path / "vendor/shop").mkdir(parents=True)
    order_file.with_name("money.proto").rename(tmp_path / "vendor/shop/money.proto")
    assert Protobuf.load(order_file, import_paths=[tmp_path / "vendor"]) == before


def test_the_names_of_a_registrys_imports_are_never_paths(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    (tmp_path / "money.proto").write_text(MONEY)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.chdir(tmp_path)
    names = ["money.proto", "../../money.proto", str(tmp_path / "money.proto")]
    text = MONEY.replace("Money { int64", "M { Money") + "".join(f'import "{n}";' for n in names)
    with pytest.raises(SchemaError, match=r'(Import "\S*money.proto" was not found.*){3}'):
        Protobuf.from_registry(text, {})
    names = ["../../a.proto", str(tmp_path / "b.proto")]
    text = MONEY + "".join(f'import "{name}";' for name in names)
    assert (
        Protobuf.from_registry(text, dict.fromkeys(names, schema('syntax = "proto3";'))).name
        == "shop.Money"
    )
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["money.proto", "temporary"]


def test_imports_that_clash_are_a_schema_error():
    with pytest.raises(SchemaError, match=r"shop\.Money"):
        Protobuf('import "a"; import "b";', imports=dict.fromkeys("ab", schema(MONEY)))


def test_a_machine_that_cannot_run_protoc_does_not_blame_the_schema(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(WiretagError, match="cannot run protoc") as caught:
        Protobuf(proto("bool never_compiled = 1;"))
    assert not isinstance(caught.value, SchemaError)


def test_text_that_is_nested_too_deeply_is_refused():
    for text in ("message M {" * 50_000, "option (a) = " + "{a:" * 200_000 + "}" * 200_000 + ";"):
        with pytest.raises(SchemaError):
            Protobuf(text)


def test_threads_compile_versions_of_one_file_at_once():
    with ThreadPoolExecutor(4) as pool:
        versions = pool.map(Protobuf, [proto(f"int32 f{n} = 1;") for n in range(4)])
    assert [list(each.sample(Random(0))) for each in versions] == [[f"f{n}"] for n in range(4)]


def test_an_edition_with_the_features_of_other_languages():
    text = proto("E e = 1; enum E { option features.enum_type = CLOSED; A = 1; }", 2023)
    text += 'import "google/protobuf/java_features.proto";'
    text += "option features.(pb.java).legacy_closed_enum = true;"
    assert Protobuf(text).writer().encode({"e": "A"}) == b"\x08\x01"


def test_text_as_confluents_tools_print_it():
    text = proto(
        """confluent.type.Decimal d = 1
            [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}];
        google.type.Date day = 2;
        repeated TagsEntry tags = 3;
        message TagsEntry { option map_entry = true; optional string key = 1; int32 value = 2; }
        message Inner {}""",
        more='import "confluent/type/decimal.proto"; import "google/type/date.proto";',
    )
    printed = Protobuf.from_registry(text, {})
    body = printed.writer().encode({"d": {"scale": 2}, "day": {"year": 2026}, "tags": {"a": 1}})
    assert printed.resolve(printed).reader.decode(body)["tags"] == {"a": 1}
    assert printed.select(b"\4\0\2")[0].name == "shop.M.Inner"


def test_choosing_the_message():
    text = proto("message A {} message B {}", more="message N { message A {} } message B {}")
    chosen = [schema(text, name) for name in (None, "N", "shop.N.A", "M.B", "B")]
    assert [each.marker.hex() for each in chosen] == ["00", "0202", "040200", "040002", "0204"]
    for name in ("A", "Nothing"):
        with pytest.raises(SchemaError, match=r"does not name one message.*shop\.M\.A"):
            schema(text, name)
    with pytest.raises(SchemaError, match="has no message"):
        Serializer(Registry("memory://"), schema('syntax = "proto3"; enum E { A = 0; }'))
    for wrong in (dict, generated(text)(), None, "neither"):
        with pytest.raises(SchemaError):
            Protobuf(wrong)


def test_map_entries_count_as_they_do_in_the_registered_schema():
    text, descriptor = Protobuf(NESTED), Protobuf(in_base64(NESTED))
    assert text != descriptor
    assert text == Protobuf(generated(NESTED)) == Protobuf(text.text_as("serialized"))

    def names(each):
        return [each.select(bytes([4, 0, 2 * index]))[0].name[-1] for index in range(3)]

    # The last of the first, and the first of the last, can only be from the other kind of writer.
    assert (names(text), names(descriptor)) == (["A", "B", "B"], ["A", "A", "B"])


def test_only_a_protobuf_schema_imports_protobuf():
    code = (
        "import sys, wiretag as w; w.Serializer(w.Registry('memory://'), w.Avro('int'));"
        "assert 'google.protobuf' not in sys.modules; sys.modules['grpc_tools'] = None; w.Protobuf"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, env=ENVIRONMENT)
    assert done.stderr.decode().strip().endswith("with its extra, wiretag[protobuf]")


def test_rehearse(tmp_path):
    for name, fields in [("a", "int32 n = 1;"), ("b", "int64 n = 1; string note = 2;")]:
        (tmp_path / f"{name}.proto").write_text(proto(fields))
    done = rehearse(tmp_path / "a.proto", tmp_path / "b.proto")
    table = cells(done.stdout)
    assert (done.returncode, table[1, 1], table[1, 2]) == (1, "500 whole", "500 defaulted note")
    assert "failed" in table[2, 1]
