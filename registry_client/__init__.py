"""Where schemas are kept, and how the serializers reach them.

A `Registry` turns schemas into documents, and keeps them in a `Store`: `embedded` is one over
SQLite, and `remote` one over HTTP. `server` puts the first behind the API that the second speaks.
"""

if __name__ == "registry_client":
    raise ImportError(
        "import this folder as wiretag.registry_client. Under a second name, each of its classes "
        "would exist twice."
    )

from wiretag.registry_client.registry import Registry
from wiretag.registry_client.store import Code, Refused, Verdict
from wiretag.serdes.schema_source import Version

__all__ = ["Code", "Refused", "Registry", "Verdict", "Version"]
