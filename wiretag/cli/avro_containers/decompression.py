"""Decompresses a block, up to a limit. fastavro would expand a megabyte to gigabytes."""

import bz2
import lzma
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import cramjam

from wiretag.serdes.limits import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_CHECKSUM_BYTES = 4


def decompressor(codec: str) -> Callable[[bytes], bytes]:
    """It raises for a block that is damaged or too large, with an error of any class."""
    streams: dict[str, Callable[[], Any]] = {
        "deflate": partial(zlib.decompressobj, -zlib.MAX_WBITS),
        "bzip2": bz2.BZ2Decompressor,
        "xz": lzma.LZMADecompressor,
        "zstandard": zstd.ZstdDecompressor,
    }
    if codec in streams:
        return partial(_from_stream, streams[codec])
    if codec in ("null", "snappy"):
        return bytes if codec == "null" else _from_snappy
    raise ValueError(f"its codec {codec!r:.40} is not one of Avro's")


def check_size(size: int) -> None:
    if size > limits.message_bytes:
        raise ValueError(f"a block has over {limits.message_bytes:,} bytes (limits.message_bytes)")


def _from_stream(start: Callable[[], Any], data: bytes) -> bytes:
    stream = start()
    block: bytes = stream.decompress(data, limits.message_bytes + 1)
    check_size(len(block))
    if not stream.eof:
        raise ValueError("a block's compressed data ends too soon")
    return block


def _from_snappy(data: bytes) -> bytes:
    packed, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    check_size(cramjam.snappy.decompress_raw_len(packed))
    block = bytes(cramjam.snappy.decompress_raw(packed))
    if zlib.crc32(block) != int.from_bytes(checksum):
        raise ValueError("a block fails its checksum")
    return block
