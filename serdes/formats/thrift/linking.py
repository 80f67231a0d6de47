"""Resolves the names in parsed IDL files to types."""

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.thrift.files import File
from wiretag.serdes.formats.thrift.model import BASE_TYPES, Field, Type, container
from wiretag.serdes.formats.thrift.syntax import FieldLine, Statement, TypeName


class Linker:
    """Makes one `Type` for each definition that a struct uses."""

    def __init__(self) -> None:
        self.defaults: dict[Field, tuple[File, FieldLine]] = {}
        """The fields that have one, which is still to be worked out."""
        self._types: dict[tuple[File, str], Type | None] = {}
        self._unfilled: list[tuple[File, Statement, Type]] = []

    def root(self, file: File, name: str) -> Type:
        found = file.find(name)
        if found is None or not (kind := self.defined(*found)).is_struct:
            known = ", ".join(_structs(file, "struct", "union", "exception")) or "none"
            raise SchemaError(f"there is no struct {name!r}; the file has {known:.500}")
        # One after another, so that a long chain of structs needs no deep stack.
        while self._unfilled:
            self._fill(*self._unfilled.pop())
        return kind

    def defined(self, file: File, statement: Statement) -> Type:
        key = file, statement.name
        if key not in self._types:
            self._types[key] = None
            self._types[key] = self._define(file, statement)
        if (kind := self._types[key]) is None:
            raise file.fault(statement.name, f"the typedef {statement.name} needs itself")
        return kind

    def _define(self, file: File, statement: Statement) -> Type:
        if statement.keyword == "typedef":
            return self._named(file, statement.body)
        name = file.full_name(statement.name)
        if statement.keyword == "enum":
            return Type("enum", name, symbols=_symbols(file, statement))
        struct = Type("union" if statement.keyword == "union" else "struct", name)
        self._unfilled.append((file, statement, struct))
        return struct

    def _named(self, file: File, written: TypeName) -> Type:
        name = written.name
        if written.parts:
            return container(str(name), *[self._named(file, part) for part in written.parts])
        # The file's own come first, since `uuid` was once free for a typedef.
        if found := file.find(name):
            return self.defined(*found)
        if name not in BASE_TYPES:
            raise file.fault(name, f"unknown type {name}")
        return BASE_TYPES[name]

    def _fill(self, file: File, statement: Statement, struct: Type) -> None:
        implicit, names = -1, set()
        for line in statement.body:
            number = implicit if line.id is None else line.id
            if number <= 0:
                implicit = number - 1
            if not -(2**15) <= number < 2**15:
                raise file.fault(line.name, f"the id of {line.name} does not fit an i16")
            if number in struct.fields or line.name in names:
                raise file.fault(line.name, f"another field has the id or the name of {line.name}")
            names.add(line.name)
            field = Field(number, str(line.name), self._named(file, line.type))
            struct.fields[number] = field
            if struct.kind != "union":
                field.required = line.required
                if line.default is not None:
                    self.defaults[field] = file, line


def main_struct(file: File) -> str:
    """The one struct that no other type of the file uses."""
    used = set()
    for name, statement in file.types.items():
        written = [statement.body] if statement.keyword == "typedef" else []
        written += [each.type for each in statement.body if isinstance(each, FieldLine)]
        for each in written:
            written += each.parts
        used |= {each.name for each in written} - {name}
    structs = _structs(file, "struct", "union") or _structs(file, "exception")
    able = [name for name in structs if name not in used] or structs
    if len(able) != 1:
        choice = f"choose one of {', '.join(able):.500} with struct="
        raise SchemaError(f"it has several structs; {choice}" if able else "it has no struct")
    return able[0]


def _structs(file: File, *keywords: str) -> list[str]:
    return [name for name, each in file.types.items() if each.keyword in keywords]


def _symbols(file: File, enum: Statement) -> dict[str, int]:
    symbols, number = {}, -1
    for name, given in enum.body:
        number = number + 1 if given is None else given
        if name in symbols:
            raise file.fault(name, f"{enum.name} has {name} twice")
        if not -(2**31) <= number < 2**31:
            raise file.fault(name, f"the number of {name} does not fit an i32")
        symbols[str(name)] = number
    return symbols
