"""Finds the class that `module:Class` or `file.py:Class` names."""

import sys
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.schema_arguments import has_fields, is_generated


def load_class(reference: str) -> Any:
    place, _, name = reference.rpartition(":")
    if not place or not name:
        raise UsageError(f"{reference} is not module:Class or file.py:Class")
    if place.endswith(".py") and not Path(place).is_file():
        raise UsageError(f"there is no file {place}")
    try:
        with redirect_stdout(sys.stderr):  # What it prints is not our result.
            module = _from_file(Path(place).resolve()) if place.endswith(".py") else _by_name(place)
    except (Exception, SystemExit) as error:
        raise UsageError(f"importing {place} raised {type(error).__name__}: {error}") from None
    try:
        found = attrgetter(name)(module)
    except AttributeError:
        raise UsageError(f"{place} has no {name}") from None
    if not has_fields(found) and not is_generated(found):
        raise UsageError(f"{name} is not a dataclass, pydantic model, Struct or attrs class")
    return found


def _by_name(name: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    return import_module(name)


def _from_file(path: Path) -> ModuleType:
    """As a part of its package, if it is in one, so that its imports work."""
    root = next(each for each in path.parents if not (each / "__init__.py").exists())
    sys.path[:0] = str(root), str(Path.cwd())
    parts = path.relative_to(root).with_suffix("").parts
    if len(parts) > 1 and all(map(str.isidentifier, parts)):
        return import_module(".".join(parts).removesuffix(".__init__"))
    # Under a name of its own, since a file may be called types.py.
    spec = spec_from_file_location(f"_wiretag_file_{len(sys.modules)}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
