"""Three versions of an order in each format, and what each version must read of the others.

To put a format through the rolling upgrade, add a module like avro.py to the folder `formats`.
Every value has an `id`, by which the test tells events apart.
"""

from importlib import import_module
from pathlib import Path

FORMATS = {
    name: orders
    for path in sorted(Path(__file__).with_name("formats").glob("*.py"))
    for name, orders in import_module(f"tests.integration.formats.{path.stem}").FORMATS.items()
}
