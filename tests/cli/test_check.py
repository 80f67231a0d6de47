import json
import re
import shlex
import subprocess
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from tests.cli.command import record, refuse, run, succeed
from wiretag import (
    Avro,
    IncompatibleSchema,
    JsonSchema,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    Thrift,
)

NUMBERED = {"type": "record", "name": "A", "fields": [{"name": "n", "type": "%s"}]}
BINARY_THRIFT = partial(Thrift.load, struct="A", protocol="binary")


def money(scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": scale}


@pytest.fixture
def versions(tmp_path):
    kinds = [("int", 2), ("long", 2), ("long", 3)]
    return [
        record(tmp_path / f"v{n}.avsc", id=kind, price=money(scale))
        for n, (kind, scale) in enumerate(kinds, 1)
    ]


def test_every_finding_is_shown_once_with_its_event(versions):
    v1, v2, v3 = versions
    done = run("check", v3, v1, v2)
    assert done.returncode == 1
    assert f"error: scale-changed at price hurts new readers, against {v1}, {v2}" in done.stdout
    assert '"price": "999.99"}\n  read as' in done.stdout
    assert '"price": "99.999"}\n  fix' in done.stdout
    assert done.stdout.count("error: ") == 3
    assert done.stdout.splitlines()[-1].startswith("Deploy order: none works")


def test_a_lower_level_passes_and_still_says_what_to_deploy_first(versions):
    done = run("check", versions[1], versions[0], "--level", "backward", "--key", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["deploy_order"]) == (0, "consumers first")
    assert [each["rule"] for each in report["findings"]] == ["key-changed"]
    [tolerated] = report["tolerated"]
    assert tolerated["example"]["written"]["id"] == 2**31
    assert (tolerated["path"], tolerated["hurts"]) == ("id", "old readers")


def test_against_a_subject_the_registrys_verdict_is_shown_too(versions, served_registry):
    with Registry(served_registry.url) as registry:
        registry.register("orders", Avro.load(versions[0]))
    check = ["check", versions[1], "--subject", "orders", "--level", "BACKWARD"]
    done = run(*check, WIRETAG_REGISTRY=served_registry.url)
    assert done.returncode == 1
    assert "Compatible at level BACKWARD.\nThe registry would refuse it." in done.stdout


def test_a_foreign_registry_passes_what_reads_wrong(versions, foreign_registry):
    with Registry(foreign_registry.url) as registry:
        registry.register("checked", Avro.load(versions[1]))
        registry.set_compatibility("FULL", "checked")
    done = run("check", versions[2], "--subject", "checked", "--registry", foreign_registry.url)
    assert done.returncode == 1
    assert "Not compatible at level FULL.\nThe registry would take it." in done.stdout


@pytest.mark.parametrize(("old", "new", "order"), [(0, 1, "consumers"), (1, 0, "producers")])
def test_following_its_advice_works(versions, tmp_path, old, new, order):
    url, subject = f"sqlite:///{tmp_path}/my schemas.db", "-it's"
    succeed("register", "--registry", url, "--", subject, versions[old])
    done = run("check", versions[new], f"--subject={subject}", "--registry", url)
    assert f"Deploy order: {order} first" in done.stdout
    program, *arguments = shlex.split(done.stdout.splitlines()[-1])
    assert program == "wiretag"
    succeed(*arguments)
    with Registry(url) as registry:
        Serializer(registry, Avro.load(versions[new]), subject=subject).prepare()
        assert registry.compatibility(subject) == "FULL_TRANSITIVE"
    assert run(*arguments[:-1], versions[2]).returncode == 1


def test_the_command_has_no_password_and_takes_one_schema(versions, served_registry):
    succeed("register", "orders", versions[0], "--registry", served_registry.url)
    url = served_registry.url.replace("://", "://me:hunter2@")
    done = run("check", versions[1], "--subject", "orders", "--registry", url, "--json")
    assert f"--registry={served_registry.url} orders" in json.loads(done.stdout)["accept"]
    assert "one schema" in refuse("register", "orders", *versions, "--accept", "consumers-first")


def test_a_break_between_classes_needs_nothing_of_the_registry(tmp_path):
    (tmp_path / "shop.py").write_text(
        "import pydantic\n"
        "Old, New = (pydantic.create_model('A', n=(pydantic.conint(le=n), ...)) for n in (5, 9))\n"
    )
    done = run("check", f"{tmp_path}/shop.py:New", f"{tmp_path}/shop.py:Old")
    assert done.returncode == 1
    assert "error: bound-exceeded at n hurts old readers" in done.stdout
    assert done.stdout.endswith("Deploy order: consumers first, then producers.\n")


def test_unusable_input(versions, tmp_path):
    for arguments, problem in [
        ([versions[0]], "either"),
        ([versions[0], tmp_path / "missing.avsc"], "missing.avsc"),
        ([*versions, "--level", "most"], "unknown compatibility level"),
    ]:
        done = run("check", *arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert problem in done.stderr


def test_generated_protobuf_classes_can_be_named():
    names = "google.protobuf.timestamp_pb2:Timestamp", "google.protobuf.duration_pb2:Duration"
    assert "name-changed" in run("check", *names).stdout
    assert "generated from a schema file" in run("schema", names[0]).stderr


def test_a_harmless_change_after_an_accepted_break(tmp_path, monkeypatch):
    (tmp_path / "paid_versions.py").write_text(
        "from dataclasses import dataclass\n"
        "from wiretag.typed import Int32, Name\n"
        "@Name('Paid')\n@dataclass\nclass V1: n: Int32\n"
        "@Name('Paid')\n@dataclass\nclass V2: n: int\n"
        "@Name('Paid')\n@dataclass\nclass V3: n: int; note: str = ''\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    paid, url = import_module("paid_versions"), f"sqlite:///{tmp_path}/s.db"
    with Registry(url) as registry:
        registry.register("Paid", paid.V1)
        registry.accept("Paid", paid.V2, "consumers first")
        done = run("check", "paid_versions:V3", "--subject", "Paid", "--registry", url)
        with pytest.raises(IncompatibleSchema, match="compatible with the latest") as caught:
            Serializer(registry, paid.V3).prepare()
        command = str(caught.value).splitlines()[-2]
        assert (done.returncode, done.stdout.splitlines()[-1]) == (1, command)
        succeed(*shlex.split(command)[1:])
        Serializer(registry, paid.V3).prepare()


@pytest.mark.parametrize(
    ("load", "file", "text", "narrow", "wide"),
    [
        (Avro.load, "a.avsc", json.dumps(NUMBERED), "int", "long"),
        (JsonSchema.load, "a.json", '{"type": "%s"}', "integer", "number"),
        (MessagePack.load, "a.json", '{"type": "%s"}', "integer", "number"),
        (Protobuf.load, "a.proto", 'syntax = "proto3"; message A { %s n = 1; }', "int32", "int64"),
        (BINARY_THRIFT, "a.thrift", "struct A { 1: %s i32 n }", "required", "optional"),
    ],
)
def test_a_producers_error_has_the_command(
    served_registry, tmp_path, load, file, text, narrow, wide
):
    path, subject = tmp_path / file, f"refused-{tmp_path.name}"
    with Registry(served_registry.url.replace("://", "://me:hunter2@")) as registry:
        path.write_text(text % narrow)
        registry.register(subject, load(path))
        path.write_text(text % wide)
        serialize = Serializer(registry, load(path), subject=subject)
        with pytest.raises(IncompatibleSchema) as caught:
            serialize.prepare()
        assert "hunter2" not in str(caught.value)
        succeed(*shlex.split(str(caught.value).splitlines()[-2])[1:])
        serialize.prepare()


def test_a_misspelt_subject_does_not_pass(tmp_path):
    url, schema = f"sqlite:///{tmp_path}/r.db", record(tmp_path / "a.avsc", n="int")
    succeed("register", "orders-value", schema, "--registry", url)
    check = "check", schema, "--registry", url, "--subject", "order-value"
    assert "Did you mean 'orders-value'?" in refuse(*check)
    succeed(*check, "--allow-new-subject")


def test_the_pre_commit_hook_checks_each_file_against_the_last_commit(tmp_path, monkeypatch):
    def git(*arguments):
        settings = "-c", "user.name=t", "-c", "user.email=t@example.com"
        return subprocess.check_output(["git", *settings, *arguments], text=True)

    hooks = (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()
    hook = re.search("entry: wiretag (.*)", hooks)[1].split()
    (tmp_path / "schemas/common").mkdir(parents=True)
    git("init", "--quiet", tmp_path)
    monkeypatch.chdir(tmp_path / "schemas")
    record(Path("common/Money.avsc"), "Money", cents="long")
    record(Path("Order.avsc"), total="Money")
    assert "first version" in succeed(*hook, "Order.avsc", "--include", "common").stdout
    git("add", ".")
    git("commit", "--quiet", "--message", "first")
    record(Path("Refund.avsc"), "Refund", n="int")
    git("add", "Refund.avsc")
    succeed(*hook, "Refund.avsc", "Order.avsc", "--include", "common")
    record(Path("common/Money.avsc"), "Money", cents="string")
    done = run(*hook, "Order.avsc", "Refund.avsc", "--include", "common")
    assert (done.returncode, "type-changed at total.cents" in done.stdout) == (1, True)
    assert git("diff", "--cached", "--name-only") == "schemas/Refund.avsc\n"
    git("mv", "Order.avsc", "Placed.avsc")
    assert run(*hook, "Placed.avsc", "--include", "common").returncode == 1
    shared, text = Path("shared.schema.json"), '{"$defs": {"a/b c": {"type": "number"}}}'
    shared.write_text(text)
    git("add", shared)
    git("commit", "--quiet", "--message", "second")
    succeed(*hook, shared)
    shared.write_text(text.replace("number", "string"))
    assert run(*hook, shared).returncode == 1
    assert "git: " in refuse("check", "--git", "--no-such", "Refund.avsc")
    assert "assert_compatible" in refuse(*hook, "events.py:Order")
