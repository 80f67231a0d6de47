"""Schema registry clients, and a registry server.

Applications use `Registry`. It keeps schemas in a `Store`: `embedded` is a store in SQLite, and
`remote` is a client of Confluent's REST API. `server` serves the embedded store over that API.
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
