"""ASN.1: its notation, and the encodings DER, UPER and OER."""

from wiretag.serdes.formats.asn1.schema import Asn1

__all__ = ["Asn1"]
