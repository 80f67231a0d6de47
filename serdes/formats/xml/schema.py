"""The XML format, behind the interface that all formats share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.by_name.compatibility import Violation, changed_defaults, setting
from wiretag.serdes.formats.by_name.match import Match, Misreading, class_of
from wiretag.serdes.formats.by_name.model import Field, Record, Type
from wiretag.serdes.formats.by_name.schema import Decode, Encode, NamedFieldsSchema
from wiretag.serdes.formats.catalog import FORMATS
from wiretag.serdes.formats.xml import files
from wiretag.serdes.formats.xml.files import Definitions, File
from wiretag.serdes.formats.xml.ids import Ids, id_role
from wiretag.serdes.formats.xml.json_form import XmlJsonForm
from wiretag.serdes.formats.xml.linking import Linker
from wiretag.serdes.formats.xml.misreadings import misreadings
from wiretag.serdes.formats.xml.parsing import XS, Element, split
from wiretag.serdes.formats.xml.places import Place, placed
from wiretag.serdes.formats.xml.reading import decoder
from wiretag.serdes.formats.xml.simple_types import builtin
from wiretag.serdes.formats.xml.writing import Encoder
from wiretag.serdes.mismatches import DEFAULT_DIFFERS, MAY_NOT_FIT, TYPE_CHANGED, Rule
from wiretag.serdes.schema_files import (
    Folders,
    import_folders,
    in_file,
    json_text,
    nesting_checked,
    read_document,
    stored_document,
)

_UPDATE = "Update any consumer that validates against the XSD first."
ELEMENT_UNSEEN = Rule("element-unseen", _UPDATE, breaking=False)
ORDER_CHANGED = Rule("order-changed", _UPDATE, breaking=False)


class Xml(NamedFieldsSchema):
    """One global element of an XSD; by default, the one that no other uses.

    `includes` has the text of each file that is included or imported, by its `schemaLocation`.
    """

    [content_type] = FORMATS["Xml"].media_types
    _stored_under = FORMATS["Xml"].stored_under

    def __init__(
        self,
        xsd: str | bytes,
        element: str | None = None,
        *,
        includes: Mapping[str, str | bytes] | None = None,
    ) -> None:
        self._choose(files.from_texts(xsd, includes or {}), element)

    @classmethod
    def load(
        cls, path: str | PathLike[str], element: str | None = None, *, include_dirs: Folders = ()
    ) -> Self:
        """A `schemaLocation` is looked for beside the file that names it, then in `include_dirs`.

        A .json file holds a schema's `text`, which has its own element.
        """
        path, schema, folders = Path(path), cls.__new__(cls), import_folders(include_dirs)
        with in_file(path):
            if path.suffix.lower() == ".json":
                return cls.from_registry(json_text(read_document(path)), {})
            schema._choose(files.from_disk(path, folders), element)
        return schema._given_as(f"{path}{f':{element}' if element else ''}", folders)

    def is_same_type(self, writer: Self) -> bool:
        return self._element.key == writer._element.key

    def _choose(self, found: list[File], element: str | None) -> None:
        with nesting_checked():
            definitions = Definitions(found)
            root = self._link_element(definitions, _main_element(definitions, element))
        held = {"element": self._element.wire.tag, "files": found}
        self._adopt(root, stored_document(self.name, self.content_type, self._stored_under, held))

    def _link(self, media_type: object, held: Any) -> Record:
        match held:
            case {"element": str(tag), "files": [_, *_] as found} if all(
                _is_file(each, len(found)) for each in found
            ):
                definitions = Definitions(found)
                if (node := definitions.all("element").get(tag)) is not None:
                    return self._link_element(definitions, node)
        raise SchemaError(f"the document does not hold an XSD under {self._stored_under!r}")

    def _link_element(self, definitions: Definitions, node: Element) -> Record:
        self._element = Linker(definitions).root(node)
        self.name = ".".join(filter(None, split(self._element.wire.tag)))
        assert isinstance(self._element.type, Record)
        return self._element.type

    def _normal_form(self, held: Any) -> list[Any]:
        with nesting_checked():
            forms = (files.normal_form(files.parse_xsd(each["xsd"])) for each in held["files"])
            includes = (each["includes"] for each in held["files"])
            return [held["element"], *zip(forms, includes, strict=True)]

    def _json_form(self) -> XmlJsonForm:
        return XmlJsonForm()

    def _codec(self) -> tuple[Encode, Decode]:
        return Encoder(self._element).encode, decoder(self._element)

    @cached_property
    def _ids(self) -> Ids:
        return Ids(self._root)

    def _validate_written(self, value: Any) -> None:
        self._validate(value)
        self._ids.check(value)

    def _write_sample(self, value: Any) -> bytes:
        self._ids.link(value)
        return super()._write_sample(value)

    def _made_up_field(self, record: Record, name: str) -> Field | None:
        if record.wire is None:  # A group has no element of its own to put an attribute on.
            return None
        return placed(name, builtin("string"), Place("attribute", name), optional=True)

    def _misreadings(self, writer: Type, reader: Type) -> Iterator[Misreading]:
        return misreadings(writer, reader)

    def _on_the_wire(self, writer: Self, match: Match) -> Iterator[Violation]:
        one, other = match.writer, match.reader
        if class_of(one) is bytes and not match.item and one.wire.builtin != other.wire.builtin:
            detail = f"other readers take the writer's {one.name} for {other.name}"
            yield Violation(TYPE_CHANGED, detail)
        if not match.item and (role := id_role(other)) not in (None, id_role(one)):
            detail = (
                f"a validator holds it to the rules of xs:{role}, which the writer need not keep"
            )
            yield Violation(MAY_NOT_FIT, detail)
        if not (isinstance(one, Record) and isinstance(other, Record)) or other.is_choice:
            return
        for each in match.unseen:
            detail = "the reader lacks it, so a validator refuses the event"
            yield Violation(ELEMENT_UNSEEN, detail, setting(one, each.name), each.name)
        names = [each.written.name for each in match.shared if _has_a_position(each.written)]
        if not other.wire and (one.wire or names != [each for each in one.fields if each in names]):
            detail = "the writer's elements can come in another order, which a validator refuses"
            yield Violation(ORDER_CHANGED, detail)
        # Only warnings, since wiretag writes every default out.
        yield from changed_defaults(match, DEFAULT_DIFFERS)
        for written, read, _ in match.shared:
            if written.wire and written.wire.if_empty not in (None, read.wire.if_empty):
                detail = "if it is empty, other readers do not get the writer's default"
                yield Violation(DEFAULT_DIFFERS, detail, name=read.name)


def _has_a_position(field: Field) -> bool:
    return field.wire is not None and field.wire.kind in ("element", "group", "any")


def _main_element(definitions: Definitions, wanted: str | None) -> Element:
    elements = definitions.all("element")
    if wanted is not None:
        able = [tag for tag in elements if wanted in (tag, split(tag)[1])]
    else:
        roots = {definitions.source(each).root for each in elements.values()}
        used = {
            definitions.name_in(each, each.get("ref", ""))
            for root in roots
            for each in root.iter(XS + "element")
            if each.get("ref")
        }
        able = [tag for tag, node in elements.items() if not definitions.source(node).label]
        able = able or list(elements)
        able = [
            tag for tag in able if tag not in used and not elements[tag].get("substitutionGroup")
        ] or able
    if len(able) == 1:
        return elements[able[0]]
    if not elements:
        raise SchemaError("the XSD has no global element")
    names = able if wanted and able else [split(tag)[1] for tag in able or elements]
    raise SchemaError(f"say which element the event is, with element=: {', '.join(names):.500}")


def _is_file(file: Any, count: int) -> bool:
    match file:
        case {"xsd": str(), "includes": list(indexes)}:
            return all(
                each is None or (type(each) is int and 0 <= each < count) for each in indexes
            )
    return False
