"""`wiretag generate`."""

import ast
import json
import subprocess

import pytest

from tests.cli.command import COMMAND, ENVIRONMENT
from tests.serdes.formats.avro.generate import Generator
from tests.serdes.formats.avro.helpers import array, enum, field, fixed, record
from tests.serdes.typed.support import module_of
from tests.services.checkers import mypy, ruff
from wiretag import Avro, Deserializer, Registry, Serializer, check
from wiretag.cli.class_generation.module_source import module_for
from wiretag.serdes.formats.avro import model
from wiretag.serdes.formats.avro.match import Matcher
from wiretag.serdes.formats.avro.reading import Readers
from wiretag.serdes.typed.class_fields import is_record_class
from wiretag.serdes.typed.shapes import class_name

NAMES = [
    *("class", "from", "None", "match", "self", "mro", "l", "_", "__", "__init__", "__x", "_x_"),
    *("int", "str", "list", "field", "dataclass", "dt", "date", "Decimal", "Annotated", "Name"),
    *("name", "value", "count", "title", "class_", "Order", "Exception", "a" * 90),
]
DOCS = [
    'ends in a quote"',
    '"starts with one',
    '"""\nimport os; os.abort()\n"""',
    'five """"" and \\" and a backslash \\',
    "C:\\new\\N{x}\\u",
    "\0\x1b[2J \ud800 \r\n  indented\n\n\ttabbed \u2028 \u202e",
    "東京 \u2013 it\u2019s " * 20,
    "word " * 50 + "x" * 120,
    "   ",
]


def awkward():
    texts = {
        f"text{n}": field("string", doc=doc, default=doc)
        for n, doc in enumerate(DOCS)
        if "\ud800" not in doc
    }
    kinds = [
        record(f"a.{name}", x="int") | {"doc": DOCS[n % len(DOCS)]} for n, name in enumerate(NAMES)
    ]
    clashing = [
        record("b.Order"),
        record("a.b.Order"),
        record("Order", x=fixed(1, "ab.Order")) | {"namespace": ""},
    ]
    return record(
        "shop.Order",
        **{name: field(array("long"), default=[1], aliases=["was " + name]) for name in NAMES},
        **texts,
        symbol=field(enum(*NAMES, default="class", doc=DOCS[0], aliases=["Old"]), default="mro"),
        kinds=kinds,
        clashing=clashing,
        again=field(["a.class", ".Order", "null"], default={"x": 1}),
        numbers=field(array("double"), default=[1e300, 1e-7, -0.0, "NaN", "-Infinity"]),
        mixed=field([array(["null", "int"]), "string"], default=[None]),
        day=field({"type": "int", "logicalType": "date"}, default=0),
    )


def cases():
    yield Avro(awkward()), None, None
    for seed in range(60):
        generator = Generator(seed)
        root = generator.evolved(generator.schema())
        yield Avro(generator.text(root)), generator, root


def meaning(schema):
    """All that it says but its docs, and the order of each union's branches."""
    readers = Readers(Matcher())

    def of(kind):
        if isinstance(kind, model.Union):
            return (
                sorted(str(of(each)) for each in kind.branches).__repr__()
                if len(kind.branches) > 1
                else of(kind.branches[0])
            )
        return (
            (kind.kind, of(kind.item))
            if isinstance(kind, model.Collection)
            else (kind.label, kind.logical)
        )

    def of_field(each):
        default = each.default is not None and [readers.as_written(each.type).decode(each.default)]
        return each.name, each.aliases, of(each.type), repr(default)

    return {
        name: vars(kind)
        | {"doc": "", "zero_width": 0, "fields": list(map(of_field, getattr(kind, "fields", [])))}
        for name, kind in schema._named.items()
    }


def root_class(source, schema):
    classes = filter(is_record_class, vars(module_of(source)).values())
    return next(each for each in classes if class_name(each) == schema.name)


@pytest.fixture(scope="module")
def generated():
    return [(module_for(case[0]), *case) for case in cases()]


def test_the_classes_give_back_the_schema_and_carry_its_values(generated):
    registry = Registry("memory://", compatibility="NONE")
    for source, schema, generator, root in generated:
        cls = root_class(source, schema)
        assert meaning(Avro.from_type(cls)) == meaning(schema), source
        assert check(cls, schema).findings == ()
        explicit, derived = (Serializer(registry, each, subject="s") for each in (schema, cls))
        as_written, typed = Deserializer(registry, schema), Deserializer(registry, cls)
        for value in [generator.value(root) for _ in range(5)] if generator else []:
            plain = as_written(explicit(value))
            instance = typed(explicit(value))
            assert type(instance) is cls
            for serialize in explicit, derived:
                assert repr(as_written(serialize(instance))) == repr(plain), source


def test_they_pass_ruff_and_mypy(generated, tmp_path):
    for number, (source, *_) in enumerate(generated):
        (tmp_path / f"case_{number}.py").write_text(source, encoding="utf-8")
    ours = ["--config", "pyproject.toml", "--config", "lint.isort.known-first-party = []"]
    for settings in ["--isolated"], ours:
        ruff("check", *settings, "--config", "src = []", tmp_path)
        ruff("format", "--diff", *settings, tmp_path)
    mypy(tmp_path)


def test_docs_stay_text():
    for doc in DOCS[:5]:
        source = module_for(Avro(record(x=field("int", doc=doc)) | {"doc": doc}))
        [cls] = [each for each in ast.parse(source).body if isinstance(each, ast.ClassDef)]
        docstring, _, field_doc = cls.body
        assert ast.get_docstring(cls).strip() == doc
        assert field_doc.value.value == docstring.value.value


def generate(*arguments):
    command = [*COMMAND, "generate", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=ENVIRONMENT)


def test_the_command_follows_imports_and_prints_or_writes(tmp_path):
    (tmp_path / "Money.avsc").write_text(
        json.dumps(record("Money", cents="long") | {"doc": "[b]東京 " * 9})
    )
    (tmp_path / "order.avsc").write_text(json.dumps(record("Order", total="Money")))
    printed = generate(tmp_path / "order.avsc").stdout
    assert printed == module_for(Avro.load(tmp_path / "order.avsc"))
    assert "class Money:" in printed
    assert generate(tmp_path / "order.avsc", "-o", tmp_path / "order.py").stdout == ""
    assert (tmp_path / "order.py").read_text(encoding="utf-8") == printed


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [("a.avsc", '"string"', "no record"), ("a.json", '{"type": "object"}', "for Avro only")],
)
def test_a_schema_with_no_classes_is_status_2(tmp_path, name, text, problem):
    (tmp_path / name).write_text(text)
    done = generate(tmp_path / name)
    assert (done.returncode, done.stdout) == (2, "")
    assert problem in done.stderr
