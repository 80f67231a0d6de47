import json
import sys
from itertools import count
from types import ModuleType

from wiretag import Avro, Deserializer, Registry, Serializer

_numbers = count()


def module_of(source):
    module = ModuleType(f"generated_{next(_numbers)}")
    sys.modules[module.__name__] = module
    exec(source, vars(module))
    return module


def fields_of(cls):
    """Each field's JSON, less its name."""
    return {each.pop("name"): each for each in json.loads(Avro.from_type(cls).text)["fields"]}


def carried(value, writer=None, reader=None, **options):
    """What a consumer gets. Both sides have the value's class, unless given a schema."""
    registry, writer = Registry("memory://"), writer or type(value)
    data = Serializer(registry, writer, subject="s")(value)
    return Deserializer(registry, reader or writer, **options)(data)
