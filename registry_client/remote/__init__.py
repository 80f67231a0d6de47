"""Puts together the client of a registry on another machine. Loading it loads HTTP and TLS."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from wiretag.registry_client.remote.apicurio import V6_PATH, ApicurioV6Store
from wiretag.registry_client.remote.connections import Connections
from wiretag.registry_client.remote.disk_cache import DiskCache
from wiretag.registry_client.remote.endpoints import Credentials, File, Tls, parse_urls
from wiretag.registry_client.remote.offline_cache import OfflineCache
from wiretag.registry_client.remote.rest import RestStore
from wiretag.registry_client.remote.transport import Transport
from wiretag.registry_client.schema_cache import SchemaCache
from wiretag.registry_client.store import Store
from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import RegistryError

log = logging.getLogger("wiretag.registry")


def open_remote(
    urls: Sequence[str],
    credentials: Credentials,
    tls: Tls,
    *,
    level: Level | None,
    timeout: float,
    context: str | None,
    cache_dir: File | None,
    normalize: bool,
) -> tuple[Store, SchemaCache]:
    """Does no I/O."""
    endpoints, context = parse_urls(urls, context)
    https = any(each.url.startswith("https:") for each in endpoints)
    transport = Transport(endpoints, Connections(credentials, tls, https=https), timeout)
    kind = ApicurioV6Store if endpoints[0].url.endswith(V6_PATH) else RestStore
    store = kind(transport, context, normalize=normalize)
    if level is not None:
        log.warning("compatibility=%r is only for an embedded store; use set_compatibility", level)
    if cache_dir is None:
        return store, SchemaCache(store, timeout)
    if not isinstance(cache_dir, str | os.PathLike):
        raise RegistryError(f"cache_dir must be a folder's path, not {type(cache_dir).__name__}")
    folder = Path(os.path.expanduser(cache_dir))
    files = DiskCache(folder, [each.url for each in endpoints], context)
    return store, OfflineCache(store, timeout, files)
