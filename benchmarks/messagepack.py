"""MessagePack through the public call, beside the bare libraries."""

from collections.abc import Iterator

import msgspec

from benchmarks.json_schema import races_with_bare
from benchmarks.timing import Race
from wiretag import MessagePack


def races() -> Iterator[Race]:
    return races_with_bare(MessagePack, msgspec.msgpack)
