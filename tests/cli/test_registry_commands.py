import pytest
import trustme

from tests.cli.command import from_lines, record, refuse, run, succeed
from tests.services.served import ServedRegistry
from wiretag import Avro, MessagePack, Protobuf, Registry, Thrift
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import schema_names


def test_register_list_history_and_config(tmp_path, registry_url, registry):
    here = {"WIRETAG_REGISTRY": registry_url}
    v1 = record(tmp_path / "v1.avsc", id="int", coupon="string")
    v2 = record(tmp_path / "v2.avsc", id="long", note=["null", "string"])
    subject = "[b]orders"
    refused = run("register", subject, v1, v2, **here)
    assert (refused.returncode, refused.stdout) == (1, f"{registry.version(subject).id}\n")
    assert "v2.avsc: " in refused.stderr
    assert succeed("config", subject, "--level", "none", **here).stdout.startswith("level NONE\n")
    assert succeed("config", **here).stdout == "level FULL_TRANSITIVE\nmode READWRITE\n"
    assert "is version 2 of [b]orders" in succeed("register", subject, v2, **here).stderr
    assert succeed("subjects", **here).stdout == "[b]orders\n"

    shown = succeed("history", subject, "--diff", **here).stdout
    assert f"version 2  id {registry.version(subject).id}  Avro Order\n  added note\n" in shown
    assert "  removed coupon\n" in shown
    assert "  breaks old readers: id: " in shown
    assert '+      "type": "long"\n' in shown
    first, second = from_lines(succeed("history", subject, "--json", **here).stdout)
    assert (Avro(first["schema"]), second["added"]) == (Avro.load(v1), ["note"])
    assert "no versions" in refuse("history", "absent", **here)
    assert "--level is one of" in refuse("config", "--level", "most", **here)


def test_register_restores_an_id_and_names_an_imports_subject(tmp_path, registry_url, registry):
    here = {"WIRETAG_REGISTRY": registry_url}
    (tmp_path / "money.json").write_text('{"type": "integer"}')
    (pay := tmp_path / "pay.json").write_text('{"properties": {"total": {"$ref": "money.json"}}}')
    assert "money.json" in refuse("register", "pay", pay, "--import-subject", "mony=m", **here)
    assert "one schema" in refuse("register", "pay", pay, pay, "--id", "17", **here)
    options = "--id", "17", "--import-subject", "money.json=money-value"
    assert succeed("register", "pay", pay, *options, **here).stdout == "17\n"
    assert (registry.subjects(), registry.version("pay").id) == (["money-value", "pay"], 17)


def test_copy_between_guarded_servers_shows_no_secret(tmp_path):
    authority, certificate = trustme.CA(), tmp_path / "server.pem"
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    with (
        ServedRegistry(credentials=["me:hunter2"], certificate=certificate) as source,
        ServedRegistry(credentials=["hunter3"]) as target,
    ):
        access = {"basic_auth": ("me", "hunter2"), "ca_file": trusted, "context": ".staging"}
        with Registry(source.url, **access) as registry:
            schema_id = registry.register("numbers", Avro("int"))
        settings = {
            "WIRETAG_REGISTRY": source.url,
            "WIRETAG_REGISTRY_AUTH": "me:hunter2",
            "WIRETAG_REGISTRY_CA": str(trusted),
            "WIRETAG_REGISTRY_CONTEXT": ".staging",
        }
        copy = "copy", "--target", target.url
        said = refuse(*copy, "--target-token", "hunter4", **settings)
        said += refuse("copy", "https://me:hunter2@127.0.0.1", **settings)
        said += refuse("register", "numbers", "https://me:hunter2@127.0.0.1/a", **settings)
        assert "hunter" not in said
        assert "all 1 versions" in succeed(*copy, WIRETAG_TARGET_TOKEN="hunter3", **settings).stdout
        with Registry(target.url, token="hunter3") as registry:
            assert registry.schema(schema_id) == Avro("int")


def test_the_ways_to_name_a_schema(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    proto = 'syntax = "proto3"; message A { int32 n = 1; } message B { string s = 1; }'
    idl = "struct A { 1: i32 n } struct B { 1: string s }"
    (tmp_path / "far").mkdir()
    for name, text in {
        "shop.PROTO": proto,
        "far/shop.proto": proto,
        "near.proto": 'syntax = "proto3"; import "shop.proto"; message C { B b = 1; }',
        "shop.thrift": idl,
        "n.json": '{"type": "integer"}',
        "a:b+c.avsc": '"int"',
        "named_events.py": "import dataclasses\n@dataclasses.dataclass\nclass Paid:\n  n: int",
    }.items():
        (tmp_path / name).write_text(text)
    assert (
        schema_names.load("shop.PROTO:B") == Protobuf(proto, "B") != schema_names.load("shop.PROTO")
    )
    assert schema_names.load("near.proto", [tmp_path / "far"]).name == "C"
    assert schema_names.load("shop.thrift:B+binary") == Thrift(idl, "B", "binary")
    assert schema_names.load("shop.thrift:A") == Thrift(idl, "A")
    assert schema_names.load("n.json+msgpack") == MessagePack({"type": "integer"})
    assert schema_names.load("a:b+c.avsc") == Avro("int")
    assert schema_names.load("named_events:Paid").name.endswith("Paid")
    for wrong in "n.json+binary", "n.json:A", "shop.thrift+msgpack":
        with pytest.raises(UsageError, match="does not name a schema"):
            schema_names.load(wrong)
    assert run("check", "shop.thrift:A+binary", "shop.thrift:B").returncode == 1
    succeed("rehearse", "shop.PROTO:B", "--count", 3)
