"""A client's credentials and TLS files. No secret appears in an error or a repr."""

import re
import ssl
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike

import httpx2

from wiretag.serdes.errors import RegistryError, RegistryUnavailable

FilePath = str | PathLike[str]

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Credentials:
    """Builds a request's authentication headers.

    A token that came from a function is reused until the registry rejects it.
    """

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
                self._authorization = basic_authorization(
                    f"{user}:{password}".encode(errors="replace")
                )
            case _:
                raise RegistryError("give either basic_auth=(user, password) or a token")

    def headers(self, from_url: str | None) -> httpx2.Headers:
        authorization = self._authorization
        if authorization is None and self._renew is not None:
            authorization = self._authorization = _bearer(_new_token(self._renew))
        headers = httpx2.Headers(self._headers)
        if authorization := authorization or from_url:
            headers["Authorization"] = authorization
        return headers

    @property
    def renewable(self) -> bool:
        return self._renew is not None

    def refused(self) -> None:
        if self.renewable:
            self._authorization = None


@dataclass(frozen=True)
class TlsFiles:
    """The CA certificate to trust, and the client's certificate and key for mutual TLS."""

    ca_file: FilePath | None
    cert_file: FilePath | None
    key_file: FilePath | None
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


def _new_token(renew: Callable[[], str]) -> str:
    try:
        return renew()
    except Exception as error:
        kind = type(error).__name__  # Its text may quote a secret.
    raise RegistryUnavailable(f"the token function raised {kind}")


def basic_authorization(login: bytes) -> str:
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
