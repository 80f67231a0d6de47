"""`AwsKms`: key encryption keys in AWS Key Management Service."""

import logging
import os
import re
import threading
from contextvars import ContextVar
from typing import Any

from wiretag.registry_client import forks
from wiretag.serdes.errors import KmsUnavailable, MissingExtra, RuleError

_KEY = re.compile(r"aws-kms://(?P<arn>arn:aws[a-z-]*:kms:(?P<region>[a-z0-9-]+):\d+:[\w/:-]+)")
_TEMPORARY = {
    *("Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded"),
    *("LimitExceededException", "RequestTimeout", "RequestTimeoutException"),
    *("KMSInternalException", "DependencyTimeoutException", "KeyUnavailableException"),
}
_LOGGERS_OF_BODIES = ("auth", "endpoint", "hooks", "parsers")

_calling = ContextVar("calling", default=False)
# A boto3 session is not safe for threads, though its clients are.
_making_client = threading.Lock()
forks.wait_for(_making_client)


class AwsKms:
    """For keys such as `aws-kms://arn:aws:kms:REGION:ACCOUNT:key/ID`, as Confluent's clients.

    `session` is a `boto3.Session`; without one, boto3 finds the credentials in its usual places.
    `timeout` limits each of two attempts to connect and to read, in seconds. Threads and forked
    children may share an instance.
    """

    def __init__(
        self, session: Any = None, *, endpoint_url: str | None = None, timeout: float = 10
    ) -> None:
        try:
            import boto3
            from botocore.config import Config
        except ImportError as error:
            raise MissingExtra.of("AwsKms", "aws", error) from error
        retries = {"mode": "standard", "total_max_attempts": 2}
        self._config = Config(connect_timeout=timeout, read_timeout=timeout, retries=retries)
        self._session = session or boto3.Session()
        self._endpoint_url = endpoint_url
        self._clients: dict[tuple[int, str], Any] = {}
        for name in _LOGGERS_OF_BODIES:
            logging.getLogger(f"botocore.{name}").addFilter(_is_not_ours)

    def wrap(self, key: str, data: bytes, /) -> bytes:
        return self._call("encrypt", key, "CiphertextBlob", Plaintext=data)

    def unwrap(self, key: str, wrapped: bytes, /) -> bytes:
        return self._call("decrypt", key, "Plaintext", CiphertextBlob=wrapped)

    def __repr__(self) -> str:
        return "AwsKms(...)"

    def _call(self, action: str, key: str, result: str, **given: bytes) -> bytes:
        if not (parts := _KEY.fullmatch(key)):
            raise RuleError(
                "AwsKms has only keys such as aws-kms://arn:aws:kms:REGION:ACCOUNT:key/ID. "
                f"Pass a kms= that has {key!r:.200}."
            )
        before = _calling.set(True)
        try:
            call = getattr(self._client(parts["region"]), action)
            return bytes(call(KeyId=parts["arn"], **given)[result])
        except Exception as error:
            failure = _failure(error, action, key)
        finally:
            _calling.reset(before)
        raise failure  # Out here it has no context, whose text and frames may hold the key.

    def _client(self, region: str) -> Any:
        """One for each process, so that a forked child never uses its parent's connections."""
        with _making_client:
            if (place := (os.getpid(), region)) not in self._clients:
                self._clients[place] = self._session.client(
                    "kms", region, endpoint_url=self._endpoint_url, config=self._config
                )
            return self._clients[place]


def _is_not_ours(record: logging.LogRecord) -> bool:
    """At DEBUG, botocore logs each request and response, and so the data key in the clear."""
    return record.levelno > logging.DEBUG or not _calling.get()


def _failure(error: Exception, action: str, key: str) -> KmsUnavailable | RuleError:
    from botocore import exceptions, parsers

    reason = type(error).__name__
    temporary = isinstance(
        error,
        exceptions.ConnectionError
        | exceptions.HTTPClientError
        | exceptions.IncompleteReadError
        | exceptions.CredentialRetrievalError
        | parsers.ResponseParserError
        | KeyError,  # An answer without the result is some proxy's.
    )
    if isinstance(error, exceptions.ClientError):
        code = error.response.get("Error", {}).get("Code")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        reason = f"HTTP {status}, {code!r:.80}"
        temporary = code in _TEMPORARY or status in (408, 429) or status >= 500
    if temporary:
        return KmsUnavailable(f"AWS KMS did not answer for {key} ({reason}). Retry.")
    return RuleError(
        f"AWS KMS cannot {action} a data key with {key} ({reason}). Check that the key exists and "
        f"is enabled, and that this program has credentials that allow kms:{action.title()} on it."
    )
