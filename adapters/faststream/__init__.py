"""A `codec=` for FastStream's brokers and subscribers."""

from wiretag.adapters.faststream.codec import Codec

__all__ = ["Codec"]
