"""Parses XML with lxml. A DTD is refused, so there are no entities, and nothing is fetched."""

import re
import threading
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from typing import TypeAlias

from lxml import etree

from wiretag.serdes.errors import ValueFault

Element: TypeAlias = etree._Element

XS = "{http://www.w3.org/2001/XMLSchema}"
XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
XML = "{http://www.w3.org/XML/1998/namespace}"
SPACE = " \t\r\n"

_PROLOG = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|<\?.*?\?>|<!--.*?-->)*+(<[^?\0])?", re.DOTALL)
_DECLARED = re.compile(rb"""<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]+)""")
# Python also has codecs that are no character sets, some of them slow.
_CHARACTER_SET = re.compile(r"(?i)(us-)?ascii|(iso|latin|windows|cp|shift|euc|gb|big5|koi8).*")

# lxml takes quadratic time for the attributes of an element, and for the namespaces in its scope.
MOST_NAMES = 1_000
_CROWDED = re.compile(
    rb"""<[^\s<>]++(?:\s++[^\s<>=]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+')){%d}""" % (MOST_NAMES + 1)
)


class _Parser(threading.local):
    def __init__(self) -> None:
        # `limits` bounds the size and the depth, in place of libxml2's own bounds.
        self.parser = etree.XMLParser(
            encoding="utf-8",
            resolve_entities=False,
            huge_tree=True,
            remove_comments=True,
            remove_pis=True,
        )


_THIS_THREAD = _Parser()


def in_utf8(data: bytes | str) -> bytes:
    """Bytes are in the encoding that they declare."""
    if isinstance(data, str):
        return data.encode(errors="surrogatepass")
    is_wide = data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    declared = _DECLARED.match(data)
    encoding = "utf-16" if is_wide else declared[1].decode() if declared else "utf-8"
    if encoding.lower() in ("utf-8", "utf8"):
        return data
    if is_wide or _CHARACTER_SET.fullmatch(encoding):
        with suppress(LookupError, UnicodeError):
            return data.decode(encoding).encode()
    raise ValueFault("it is not in the encoding that it declares, or that one is not supported")


def parse(data: bytes) -> Element:
    """Takes UTF-8, so that a DTD is found before libxml2 sees it. Some releases load its files."""
    start = found[1] if (found := _PROLOG.match(data)) else None
    if start == b"<!":
        raise ValueFault("it has a DTD (<!DOCTYPE>), which is not supported")
    if start is None:
        raise ValueFault("it is not well-formed XML: it does not start with an element")
    check_attribute_count(data)
    try:
        return etree.fromstring(data, _THIS_THREAD.parser)
    except etree.XMLSyntaxError as error:
        line, column = error.position  # Its text may quote the payload.
    raise ValueFault(f"it is not well-formed XML, at line {line}, column {column}")


def check_attribute_count(data: bytes) -> None:
    if data.count(b"=") > MOST_NAMES and _CROWDED.search(data):
        raise ValueFault(f"an element has over {MOST_NAMES} attributes, which is not supported")


def split(tag: str) -> tuple[str, str]:
    """The namespace and the local name of a name such as `{urn:shop}Order`."""
    namespace, _, local = tag.rpartition("}")
    return namespace[1:], local


def joined(namespace: str | None, local: str) -> str:
    return f"{{{namespace}}}{local}" if namespace else local


def resolved(element: Element, qname: str) -> str | None:
    """What a name such as `xs:int` means in this element. None if its prefix is not declared."""
    prefix, _, local = qname.strip(SPACE).rpartition(":")
    namespace = split(XML)[0] if prefix == "xml" else element.nsmap.get(prefix or None)
    return None if prefix and namespace is None else joined(namespace, local)
