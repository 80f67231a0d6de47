"""The commands, on files of CSV, XML and ASN.1."""

import json
import shlex
import subprocess

import pytest

from tests.cli.command import run, succeed
from tests.serdes.formats.asn1.helpers import module
from tests.serdes.formats.xml.helpers import element, restriction, xsd
from tests.serdes.versions import ASN1, version
from wiretag import IncompatibleSchema, Registry, Serializer
from wiretag.cli import schema_names

NUMBER = {"type": "integer"}, "int", "INTEGER"
TEXT = {"type": "string"}, "string", "UTF8String"
SHORT = (
    TEXT[0] | {"maxLength": 3},
    restriction("string", ("maxLength", 3)),
    "UTF8String (SIZE (0..3))",
)


def csv_files(columns):
    properties = {name: kinds[0] for name, kinds in columns.items()}
    return {"order.json": json.dumps({"title": "Order", "properties": properties})}


def xml_files(columns):
    fields = "".join(element(name, kinds[1], 0) for name, kinds in columns.items())
    order = '<include schemaLocation="types.xsd"/><element name="Order" type="s:T"/>'
    return {
        "order.xsd": xsd(order, 'xmlns:s="urn:shop/a" targetNamespace="urn:shop/a"'),
        "types.xsd": xsd(f'<complexType name="T"><sequence>{fields}</sequence></complexType>'),
    }


def asn1_files(columns):
    fields = "".join(f", {name} {kinds[2]}" for name, kinds in columns.items())
    return {
        "order.asn": module("IMPORTS T FROM Types; Order ::= T", name="Shop"),
        "types.asn": module(f"T ::= SEQUENCE {{ ... {fields} }}", name="Types"),
    }


NAMED = {"order.json+csv": csv_files, "order.xsd:Order": xml_files, "order.asn+uper": asn1_files}
FIRST, SECOND, BROKEN = {"id": SHORT}, {"id": SHORT, "count": NUMBER}, {"id": NUMBER}
each_format = pytest.mark.parametrize("name", NAMED)


def saved(folder, name, columns):
    folder.mkdir(exist_ok=True)
    for file, text in NAMED[name](columns).items():
        (folder / file).write_text(text)
    return f"{folder}/{name}"


@each_format
def test_rehearse(tmp_path, name):
    versions = [saved(tmp_path / f"v{n}", name, each) for n, each in enumerate([FIRST, SECOND])]
    assert "4 of 4 pairs passed" in succeed("rehearse", *versions, "--count", 20).stdout


@each_format
def test_check_against_git_follows_the_imports(tmp_path, name, monkeypatch):
    saved(tmp_path, name, FIRST)
    monkeypatch.chdir(tmp_path)
    for command in "init -q", "add .", "-c user.name=t -c user.email=t@localhost commit -qm v1":
        subprocess.run(["git", *command.split()], check=True)
    saved(tmp_path, name, BROKEN)
    result = run("check", "--git", "HEAD", name)
    assert result.returncode == 1, result.stderr
    assert "type-changed at id" in result.stdout
    assert "written" in result.stdout


@each_format
def test_a_producers_error_has_a_command_that_works(served_registry, tmp_path, name):
    with Registry(served_registry.url) as registry:
        Serializer(registry, schema_names.load(saved(tmp_path, name, FIRST))).prepare()
        serialize = Serializer(registry, schema_names.load(saved(tmp_path, name, {"id": TEXT})))
        with pytest.raises(IncompatibleSchema) as caught:
            serialize.prepare()
        succeed(*shlex.split(str(caught.value).splitlines()[-2])[1:])
        serialize.prepare()


@pytest.mark.parametrize("form", ["csv", "xml", *ASN1])
def test_a_stored_document_is_a_schema_file(tmp_path, form):
    (path := tmp_path / "stored.json").write_text(version(form, 1).text)
    assert schema_names.load(str(path)) == version(form, 1)
