"""Has a class's library write an instance, and refuses a body that consumers could not read."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_origin

from wiretag.serdes.codec.nodes import FunctionWriter, Writer
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.codec import LimitedBody
from wiretag.serdes.formats.json_schema.screen import ScreenedWriter
from wiretag.serdes.formats.json_schema.screening import screen_for
from wiretag.serdes.formats.json_schema.validation_errors import fault
from wiretag.serdes.typed.class_fields import is_record_class
from wiretag.serdes.typed.json_schema.deriving import class_json
from wiretag.serdes.typed.json_schema.instance_parts import names_of
from wiretag.serdes.typed.json_schema.reading import InstanceLoader
from wiretag.serdes.typed.shapes import unparametrized

_SERIALIZER_ADVICE = (
    "If a serializer wrote it, annotate that function's return type, and have the field take "
    "what it returns"
)


class InstanceDumper:
    """Writes the instances of the class that a schema was made from."""

    def __init__(self, schema: Any) -> None:
        self._schema: JsonSchema = schema
        self._library = class_json(schema.source_class)
        self._cls = get_origin(schema.source_class) or schema.source_class
        self._screen = screen_for(schema._root, schema._encoding)
        self._limited = LimitedBody(schema._encoding).decode
        self._loader = InstanceLoader(schema)
        self.writer_for: Callable[[type], Writer] = lru_cache(self._writer_for)
        """The node for each class of value."""

    def dump(self, value: Any) -> bytes:
        return self.writer_for(type(value)).encode(value)

    def _writer_for(self, cls: Any) -> Writer:
        library = self._library
        if not is_record_class(cls):
            # The class judges a dict too, since its schema does not say all that it asks.
            return self._checked(self._schema.writer().encode)
        if cls is not self._cls:
            self._require_same_fields(cls)
            return self._checked(class_json(cls).dump)
        if not library.reads_what_fits:
            return self._checked(library.dump)
        return ScreenedWriter(self._screen, library.dump, self._require_readable)

    def _require_same_fields(self, cls: type) -> None:
        if not issubclass(cls, unparametrized(self._cls)):
            raise EncodeError(f"expected {self._cls.__name__}, got {cls.__name__}")
        if added := names_of(cls).written - names_of(self._cls).written:
            raise EncodeError(
                f"{cls.__name__} adds this field to {self._cls.__name__}, whose schema lacks it. "
                f"Use JsonSchema.from_type({cls.__name__})",
                min(added),
            )

    def _checked(self, dump: Callable[[Any], bytes]) -> Writer:
        def checked(value: Any) -> bytes:
            self._require_readable(body := dump(value))
            return body

        return FunctionWriter(checked, ())

    def _require_readable(self, body: bytes) -> None:
        try:
            if not self._screen.passes(body):
                self._require_fit(body)
            self._loader.build(body, None)
        except DecodeError as error:
            reason = f"its JSON could not be read back: {error.reason}"
            refusal = self._advised(EncodeError(reason, error.path))
            raise refusal.caused_by(error.original) if error.original else refusal  # noqa: B904

    def _require_fit(self, body: bytes) -> None:
        root = self._schema._root
        try:
            plain = self._schema._encoding.loads(self._limited(body))
        except ValueError:
            raise EncodeError("NaN and the infinities are not JSON numbers") from None
        if not root.accepts(plain):
            misfit = fault(root, plain, formats=False)
            if misfit.reason.endswith("got None") and "number" in misfit.reason:
                misfit.reason += ", as NaN and the infinities are written. Annotate it `| None`"
            raise self._advised(EncodeError(misfit.reason, misfit.path))

    def _advised(self, error: EncodeError) -> EncodeError:
        if self._library.has_serializers:
            return EncodeError(f"{error.reason}. {_SERIALIZER_ADVICE}", error.path)
        return error
