"""Where a registry is, and how to be let in. Nothing here shows a secret, even in an error."""

import re
import ssl
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from urllib.parse import unquote_to_bytes

import httpx2

from wiretag.serdes.errors import RegistryError, RegistryUnavailable

File = str | PathLike[str]

_URL = re.compile(
    r"(?P<scheme>https?://)(?:(?P<login>[^/?#]*)@)?(?P<place>[^@?#,\s]+?)"
    r"(?:/contexts/(?P<context>\.[\w.-]*))?/*",
    re.IGNORECASE,
)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass
class Endpoint:
    """One of a registry's URLs, without the credentials and the context that came in it."""

    url: str
    authorization: str | None = field(repr=False)
    not_before: float = 0
    """When its last Retry-After ends, on the monotonic clock."""


def parse_urls(texts: Sequence[str], context: str | None) -> tuple[list[Endpoint], str]:
    """A text may hold several, with commas between them, and each may end in /contexts/.name."""
    urls = [url for text in texts for url in re.split(r"(?i),\s*(?=https?://|$)", text) if url]
    parsed = [_endpoint(url) for url in urls]
    contexts = {named or context or "." for _, named in parsed}
    if len(contexts) > 1 or context not in (None, *contexts):
        raise RegistryError("the URLs and context= must all name the same context")
    return [endpoint for endpoint, _ in parsed], contexts.pop()


class Credentials:
    """The headers that say who is asking. A token from a function is kept until it is refused."""

    def __init__(
        self,
        basic_auth: tuple[str, str] | None,
        token: str | Callable[[], str] | None,
        headers: Mapping[str, str] | None,
    ) -> None:
        if not isinstance(headers, Mapping | None):
            raise RegistryError("headers must be a mapping of names to values")
        self._renew = token if callable(token) else None
        self._headers = {name: _header(name, value) for name, value in (headers or {}).items()}
        self._authorization: str | None = None
        match basic_auth, token:
            case None, _:
                if token is not None and not callable(token):
                    self._authorization = _bearer(token)
            case (str(user), str(password)), None:
                self._authorization = _basic(f"{user}:{password}".encode(errors="replace"))
            case _:
                raise RegistryError("give either basic_auth=(user, password) or a token")

    def headers(self, endpoint: Endpoint) -> httpx2.Headers:
        authorization = self._authorization
        if authorization is None and self._renew is not None:
            authorization = self._authorization = _bearer(_new_token(self._renew))
        headers = httpx2.Headers(self._headers)
        if authorization := authorization or endpoint.authorization:
            headers["Authorization"] = authorization
        return headers

    @property
    def renewable(self) -> bool:
        return self._renew is not None

    def refused(self) -> None:
        if self.renewable:
            self._authorization = None


@dataclass(frozen=True)
class Tls:
    ca_file: File | None
    cert_file: File | None
    key_file: File | None
    key_password: str | None = field(repr=False)

    def __post_init__(self) -> None:
        if self.key_file is not None and self.cert_file is None:
            raise RegistryError("key_file needs a cert_file")

    def context(self, https: bool) -> ssl.SSLContext:
        option = "ca_file"
        try:
            if self.ca_file is not None:
                context = ssl.create_default_context(cafile=self.ca_file)
            elif https:
                context = httpx2.create_ssl_context()
            else:  # The system's certificates take longer to load than many requests.
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            option = "cert_file, key_file or key_password"
            if self.cert_file is not None:
                # Given no password at all, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, self.key_password or "")
        except (OSError, TypeError, ValueError) as error:
            raise RegistryError(f"cannot use the {option} in {self}: {error}") from None
        return context


def _endpoint(text: str) -> tuple[Endpoint, str | None]:
    parts = _URL.fullmatch(text.strip())
    if parts is None or not _is_address(parts["scheme"] + parts["place"]):
        raise RegistryError(
            "a registry's URL must look like https://user:password@host:8081/path, with no query. "
            "In a user or password, write / ? # as %2F %3F %23, or pass basic_auth instead."
        )
    authorization = None
    if parts["login"]:
        user, _, password = parts["login"].partition(":")
        authorization = _basic(unquote_to_bytes(f"{user}:{password}".encode(errors="replace")))
    return Endpoint(parts["scheme"].lower() + parts["place"], authorization), parts["context"]


def _is_address(url: str) -> bool:
    try:
        parsed = httpx2.URL(url)
        return bool(parsed.host) and 0 <= (parsed.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        return False


def _new_token(renew: Callable[[], str]) -> str:
    try:
        return renew()
    except Exception as error:
        kind = type(error).__name__  # Its text may quote a secret.
    raise RegistryUnavailable(f"the token function raised {kind}")


def _basic(login: bytes) -> str:
    return f"Basic {b64encode(login).decode()}"


def _bearer(token: object) -> str:
    return f"Bearer {_header('Authorization', token)}"


def _header(name: object, value: object) -> str:
    """Checked here, since the HTTP library would quote a bad value."""
    if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)):
        raise RegistryError("a header's name must be letters, digits and hyphens")
    if not (isinstance(value, str) and re.fullmatch(r"[ -~]+", value := value.strip())):
        raise RegistryError(f"the token or value for the {name} header must be one line of ASCII")
    return value
