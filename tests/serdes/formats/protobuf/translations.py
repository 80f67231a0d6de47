"""Holds the compiled translation to the Python one."""

from wiretag import DecodeError, EncodeError
from wiretag.serdes.formats.protobuf.codec import DictReader
from wiretag.serdes.formats.protobuf.match import Matcher
from wiretag.serdes.formats.protobuf.translation import ToReader, ToWriter


class Translations:
    def __init__(self, writer, reader, has_defaults=False):
        self.encode = writer.writer().encode
        self.written, self.read = writer._message, reader._message
        self.plan = ToReader(Matcher().match(self.written, self.read), has_defaults=has_defaults)
        self.back = ToWriter(Matcher().match(self.read, self.written))

    def outcome(self, translate, body):
        """What is read, and what `forward` would make of it. As text, for NaN and -0.0."""
        try:
            translated = translate(body)
            value = DictReader(self.read).decode(translated)
        except DecodeError:
            return None
        try:
            return repr((value, DictReader(self.written).decode(self.back.body(translated))))
        except (DecodeError, EncodeError):
            return repr(value)

    def compare(self, body):
        right = self.outcome(self.plan.any_body, body)
        assert self.outcome(self.plan.body, body) == right, body
        if right is None:
            return "refused"
        return "compiled" if self.plan.transcoder.body(body) else "declined"
