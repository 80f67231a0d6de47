"""Rewrites .proto text that registries hold and protoc refuses, into text that means the same.

Confluent's parser checks less than protoc does, and registries print some things wrongly.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.protobuf.compiler import STRING
from wiretag.serdes.formats.protobuf.message_indexes import walk
from wiretag.serdes.formats.protobuf.model import STAND_IN

_TOKEN = re.compile(rf"{STRING}|[\w.+-]+|\S")
_UNQUOTED_BYTES = re.compile(
    r"""(\bbytes\s++\w++\s*+=\s*+\d++\s*+\[[^\]]{0,200}?\bdefault\s*+=\s*+)(?!["'])"""
    r"([^\]\n]{0,500}?)(?=\]|\n|, ?[\w.()]++ ?=)"
)
_NOT_FIELDS = ("option", "reserved", "extensions", "syntax", "edition", "package", "import", "rpc")


@dataclass
class Statement:
    """Its tokens up to the options in brackets, those options, and the block that follows."""

    head: list[str]
    options: list[list[str]] = field(default_factory=list)
    body: list["Statement"] | None = None

    @property
    def is_numbered(self) -> bool:
        """Whether it is a field or a symbol, which end in `name = number`."""
        return len(self.head) > 2 and self.head[-2] == "=" and self.head[0] not in _NOT_FIELDS

    def __str__(self) -> str:
        options = f"[{', '.join(map(' '.join, self.options))}]" if self.options else ""
        end = ";" if self.body is None else f"{{\n{''.join(map(str, self.body))}}}"
        return f"{' '.join(self.head)} {options}{end}\n"


def repaired(code: str) -> str:
    """`code` has no comments. Pass what protoc makes of the result to `restore_field_names`."""
    quoted = _UNQUOTED_BYTES.sub(lambda found: f'{found[1]}"{found[2]}"', code)
    tokens = iter([*_TOKEN.findall(quoted), "}"])
    file = Statement([], body=_block(tokens))
    if next(tokens, None):
        raise SchemaError("the text closes a block that it has not opened")
    scopes = list(_scopes(file))
    is_proto3 = any(each.head[:1] == ["syntax"] and "3" in each.head[-1] for each in scopes[0][1])
    stand_ins: set[str] = set()
    for kind, body in scopes:
        _drop_options(body)
        stand_ins.update(_separate_symbols(body))
        if kind == "enum" and is_proto3:
            body.sort(key=lambda each: not (each.is_numbered and each.head[-1] == "0"))
        elif kind == "message":
            _separate_json_names(_fields(body))
        elif kind == "oneof":
            for each in body:
                each.head = each.head[1:] if each.head[:1] == ["optional"] else each.head
    for _, body in scopes:
        _follow_symbols(body, stand_ins)
    return "".join(map(str, scopes[0][1]))


def restore_field_names(file: FileDescriptorProto) -> None:
    """The runtime takes names that differ only in their spelling if their JSON names differ too."""
    for _, _, message in walk(file):
        if any(STAND_IN in each.name for each in message.field):
            for each in message.field:
                each.name = each.json_name = each.name.partition(STAND_IN)[0]


def importable(file: FileDescriptorProto) -> FileDescriptorProto:
    """A copy without `restore_field_names`, since protoc checks a file's imports too."""
    copy = FileDescriptorProto.FromString(file.SerializePartialToString())
    for _, _, message in walk(copy):
        # In proto2 such names are allowed, and an option's value may use them.
        names = [each.name for each in message.field]
        for each, name in zip(message.field, _distinct(names), strict=True):
            each.name = name if copy.syntax == "proto3" else each.name
    return copy


def _block(tokens: Iterator[str]) -> list[Statement]:
    """The statements up to a closing brace. The text has one more of those at its end."""
    statements = [Statement([])]
    for token in tokens:
        last = statements[-1]
        if token == "}" and not last.head:
            return [each for each in statements if each.head]
        if token == "[":
            last.options = _split(tokens, "]")
        elif token == "option" and not last.head:
            last.head = [token, *_split(tokens, ";")[0]]
            statements.append(Statement([]))
        elif token in ("{", ";"):
            last.body = _block(tokens) if token == "{" else None
            statements.append(Statement([]))
        else:
            last.head.append(token)
    raise SchemaError("the text is cut off")


def _split(tokens: Iterator[str], end: str) -> list[list[str]]:
    """The options up to `end`. An option's value may have brackets and commas of its own."""
    options: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        if depth == 0 and token == end:
            break
        if depth == 0 and token == ",":
            options.append([])
        else:
            depth += (token in ("{", "[")) - (token in ("}", "]"))
            options[-1].append(token)
    return options


def _scopes(outer: Statement) -> Iterator[tuple[str, list[Statement]]]:
    """Each block with its keyword, the outermost first."""
    if outer.body is not None:
        yield "".join(outer.head[:1]), outer.body
        for each in outer.body:
            yield from _scopes(each)


def _fields(message: list[Statement]) -> list[Statement]:
    members = (inner for each in message if each.head[0] == "oneof" for inner in each.body or ())
    return [each for each in (*message, *members) if each.is_numbered and each.body is None]


def _drop_options(body: list[Statement]) -> None:
    """Other people's options change no bytes. Confluent's have the tags, so those stay."""

    def stays(option: list[str]) -> bool:
        if option[:1] == ["("]:
            return "".join(option[1:2]).lstrip(".").startswith("confluent.")
        return option[:1] != ["json_name"]

    body[:] = [each for each in body if each.head[0] != "option" or stays(each.head[1:])]
    for each in body:
        each.options = list(filter(stays, each.options))


def _separate_json_names(fields: list[Statement]) -> None:
    for each, name in zip(fields, _distinct([each.head[-3] for each in fields]), strict=True):
        each.head[-3] = name


def _distinct(names: list[str]) -> Iterator[str]:
    """With stand-ins where two would have one JSON name, as `user_id` and `userId` would."""
    seen = set()
    for index, name in enumerate(names):
        json_name = re.sub("_+(.?)", lambda found: found[1].upper(), name)
        yield f"{name}{STAND_IN}{index}" if json_name in seen else name
        seen.add(json_name)


def _separate_symbols(body: list[Statement]) -> Iterator[str]:
    """protoc wants a symbol to be unique among all the enums of a scope."""
    seen = set()
    for enum in body:
        for symbol in enum.body or () if enum.head[0] == "enum" else ():
            if symbol.is_numbered:
                if symbol.head[0] in seen:
                    symbol.head[0] += STAND_IN + enum.head[-1]
                    yield symbol.head[0]
                seen.add(symbol.head[0])


def _follow_symbols(body: list[Statement], stand_ins: set[str]) -> None:
    for each in body:
        for option in each.options:
            if option[:1] == ["default"] and len(each.head) > 3:
                symbol = option[-1] + STAND_IN + each.head[-4].rpartition(".")[2]
                option[-1] = symbol if symbol in stand_ins else option[-1]
