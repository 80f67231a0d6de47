"""The texts that a type's modules are in. A file is added once one of its modules is needed."""

import re
from collections.abc import Sequence
from pathlib import Path

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.asn1.syntax import Module, parse
from wiretag.serdes.formats.asn1.tokens import Tokens
from wiretag.serdes.formats.catalog import FORMATS
from wiretag.serdes.schema_files import in_file, read_document, source_text


class Modules:
    """A module that no text has is looked for in each of `folders` in turn."""

    def __init__(self, texts: Sequence[str | bytes], folders: Sequence[Path] = ()) -> None:
        self.texts: list[str] = []
        self._modules: dict[str, Module] = {}
        self._folders = folders
        self.own, *_ = [self._add(each, "") for each in texts]
        """Those of the first text."""

    def find(self, name: str) -> Module | None:
        for folder in self._folders:
            if name in self._modules:
                break
            suffixes = FORMATS["Asn1"].suffixes
            files = sorted(each for each in folder.iterdir() if each.suffix.lower() in suffixes)
            found = [each for each in files if each.is_file() and _defines(each, name)]
            if len(found) > 1:
                raise SchemaError(f"both {found[0]} and {found[1]} define the module {name}")
            for each in found:
                self._add(read_document(each), each.name)
        return self._modules.get(name)

    def _add(self, data: str | bytes, label: str) -> list[Module]:
        with in_file(label):
            text = source_text(data, "an ASN.1 module")
            tokens = Tokens(text, label)
        modules = parse(tokens)
        self.texts.append(text)
        for each in modules:
            if self._modules.setdefault(each.name, each) is not each:
                raise SchemaError(f"the module {each.name} is defined twice")
        return modules


def _defines(path: Path, name: str) -> bool:
    try:
        text = read_document(path).decode(errors="replace")
        words = " ".join(Tokens(text).words) if name in text else ""
    except SchemaError:
        return False  # It is no fault of this schema's.
    header = rf"(?:^|\bEND ){re.escape(name)} (?:\{{[^}}]*\}} )?(?:\"[^\"]*\" )?DEFINITIONS\b"
    return re.search(header, words) is not None
