"""The client of Confluent's REST API.

It is imported on first use, since HTTP and TLS are slow to load.
"""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from wiretag.registry_client.remote.apicurio import store_class
from wiretag.registry_client.remote.cache_files import CacheFiles
from wiretag.registry_client.remote.credentials import Credentials, FilePath, TlsFiles
from wiretag.registry_client.remote.endpoints import parse_urls
from wiretag.registry_client.remote.failover import FailoverClient
from wiretag.registry_client.remote.http_client import HttpClient
from wiretag.registry_client.remote.offline_cache import OfflineCache
from wiretag.registry_client.schema_cache import SchemaCache
from wiretag.registry_client.store import Store
from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import RegistryError

log = logging.getLogger("wiretag.registry")


def open_remote(
    urls: Sequence[str],
    credentials: Credentials,
    tls: TlsFiles,
    *,
    level: Level | None,
    timeout: float,
    context: str | None,
    cache_dir: FilePath | None,
    normalize: bool,
) -> tuple[Store, SchemaCache]:
    """Does no I/O."""
    endpoints, context = parse_urls(urls, context)
    https = any(each.url.startswith("https:") for each in endpoints)
    client = FailoverClient(endpoints, HttpClient(credentials, tls, https=https), timeout)
    store = store_class(endpoints[0].url)(client, context, normalize=normalize)
    if level is not None:
        log.warning("compatibility=%r is only for an embedded store; use set_compatibility", level)
    if cache_dir is None:
        return store, SchemaCache(store, timeout)
    if not isinstance(cache_dir, str | os.PathLike):
        raise RegistryError(f"cache_dir must be a folder's path, not {type(cache_dir).__name__}")
    folder = Path(os.path.expanduser(cache_dir))
    files = CacheFiles(folder, [each.url for each in endpoints], context)
    return store, OfflineCache(store, timeout, files)
