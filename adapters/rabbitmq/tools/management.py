"""Asks RabbitMQ's management API which queues an exchange leads to, since AMQP cannot."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import httpx2
from yarl import URL

from wiretag.adapters.tools.broker import TIMEOUT
from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.errors import BrokerError


class Management:
    """One virtual host's exchanges and bindings. Errors never show the URL's password."""

    def __init__(self, url: str, amqp_url: str) -> None:
        """With no user in `url`, it logs in as `amqp_url` does."""
        try:
            given, amqp = URL(url), URL(amqp_url)
            if given.scheme not in ("http", "https") or not given.host:
                raise ValueError
        except ValueError:
            raise UsageError("--management takes a URL such as http://HOST:15672") from None
        login = given if given.user else amqp
        self._login = login.user or "guest", login.password or "guest"
        self._url = str(given.with_user(None)).rstrip("/").removesuffix("/api")
        self._host = quote(amqp.path[1:].replace("%2F", "/") or "/", safe="")

    def queues(self, exchange: str, routing_keys: Sequence[str]) -> set[str]:
        """Also those behind other exchanges. With `routing_keys`, only those that one may reach."""
        exchanges = {each["name"]: each for each in self._get("exchanges")}
        bindings, reached, queues = self._get("bindings"), [exchange], set()
        for name in reached:
            settings = exchanges.get(name, {})
            onward = [self._alternate(settings)]
            for each in bindings:
                if each["source"] == name and _may_route(settings, each, routing_keys):
                    if each["destination_type"] == "queue":
                        queues.add(each["destination"])
                    else:
                        onward.append(each["destination"])
            reached += [each for each in dict.fromkeys(onward) if each and each not in reached]
        if routing_keys and not queues:
            raise UsageError(f"no queue is bound to {exchange!r} for {' or '.join(routing_keys)}")
        return queues

    def _alternate(self, exchange: dict[str, Any]) -> Any:
        found = exchange.get("arguments", {}).get("alternate-exchange")
        if not found and exchange.get("policy"):
            policy = self._get("policies", exchange["policy"])
            return policy["definition"].get("alternate-exchange")
        return found

    def _get(self, kind: str, name: str = "") -> Any:
        url = f"{self._url}/api/{kind}/{self._host}/{quote(name, safe='')}".rstrip("/")
        try:
            return httpx2.get(url, auth=self._login, timeout=TIMEOUT).raise_for_status().json()
        except httpx2.HTTPStatusError as error:
            cause = f"it answers {error.response.status_code} {error.response.reason_phrase}"
            cause += ". The user needs the tag policymaker" if kind == "policies" else ""
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
        except ValueError:
            cause = "its answer is not JSON"
        raise BrokerError(f"cannot list {kind} with the management API at {self._url}: {cause}")


def _may_route(exchange: dict[str, Any], binding: dict[str, Any], keys: Sequence[str]) -> bool:
    """Other types of exchange do not go by the key, or not in a way that is known here."""
    if keys and exchange.get("type") == "direct":
        return binding["routing_key"] in keys
    if keys and exchange.get("type") == "topic":
        return any(matches_topic(binding["routing_key"], each) for each in keys)
    return True


def matches_topic(pattern: str, key: str) -> bool:
    """`*` stands for one word, and `#` for any number."""
    words, ends = key.split(".") if key else [], {0}
    for part in pattern.split(".") if pattern else ():
        if part == "#":
            ends = set(range(min(ends), len(words) + 1)) if ends else ends
        else:
            ends = {end + 1 for end in ends if end < len(words) and part in ("*", words[end])}
    return len(words) in ends
