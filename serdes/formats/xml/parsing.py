"""Parses XML with lxml. A DTD is refused, so there are no entities, and nothing is fetched."""

import re
import threading
from typing import TypeAlias

from lxml import etree

from wiretag.serdes.errors import ValueFault

Element: TypeAlias = etree._Element

XS = "{http://www.w3.org/2001/XMLSchema}"
XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
XML = "{http://www.w3.org/XML/1998/namespace}"
SPACE = " \t\r\n"

_DOCTYPE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|<\?.*?\?>|<!--.*?-->)*+<!", re.DOTALL)
_NO_DTD = "it has a DTD (<!DOCTYPE>), which is not supported"


class _Parsers(threading.local):
    def __init__(self) -> None:
        # `limits` bounds the size and the depth, in place of libxml2's own bounds.
        # Never add collect_ids=False: it makes libxml2 load an external DTD.
        self.by_encoding = {
            encoding: etree.XMLParser(
                encoding=encoding,
                resolve_entities=False,
                huge_tree=True,
                remove_comments=True,
                remove_pis=True,
            )
            for encoding in (None, "utf-8")
        }


_PARSERS = _Parsers()


def parse(data: bytes | str) -> Element:
    """Bytes are in the encoding that they declare."""
    parser = _PARSERS.by_encoding["utf-8" if isinstance(data, str) else None]
    data = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if _DOCTYPE.match(data):
        raise ValueFault(_NO_DTD)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        line, column = error.position  # Its text may quote the payload.
    else:
        # One in UTF-16, say, shows only now. The parser has loaded nothing that it names.
        has_prolog = data[:1] != b"<" or not data[1:2].isalpha()
        if has_prolog and root.getroottree().docinfo.internalDTD is not None:
            raise ValueFault(_NO_DTD)
        return root
    raise ValueFault(f"it is not well-formed XML, at line {line}, column {column}")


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
