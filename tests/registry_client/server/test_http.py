"""Who may ask, how much they may send, and what a busy or broken store does to the rest."""

import base64
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.registry_client.schemas import order, record
from tests.registry_client.server.api import JSON, Api, body
from tests.services.served import ServedRegistry
from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.server import app
from wiretag.registry_client.server.authentication import Authenticator
from wiretag.registry_client.store import Refused

NEW = "/subjects/a/versions"


def basic(credential):
    return "Basic " + base64.b64encode(credential.encode()).decode()


def test_only_a_whole_credential_opens_the_registry():
    with ServedRegistry(credentials=["me:pä:ss", "t0ken"]) as server:
        wrong = [basic("me:pä"), basic("me:pä:sss"), basic(""), "Basic é", "Bearer", "Other t0ken"]
        for headers in [{}, *({"Authorization": each} for each in wrong)]:
            api = Api(server.url, **headers)
            assert api.refusal("GET", "/subjects") == 401
            assert api.refusal("POST", f"/contexts/.c{NEW}", body(order(1))) == 401
        assert api.send("GET", "/")[0].headers["WWW-Authenticate"].startswith("Basic")
        assert api.get("/health") == {"status": "ok"}
        for right in (basic("me:pä:ss"), "Bearer t0ken", "bearer t0ken"):
            assert Api(server.url, Authorization=right, Host="registry").get("/subjects") == []


def test_a_web_page_can_neither_write_nor_read(served_registry):
    url = served_registry.url
    for kind in ("text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"):
        assert Api(url, **{"Content-Type": kind}).refusal("POST", NEW, body(order(1))) == 415
    assert Api(url, Origin="null").refusal("POST", NEW, body(order(1))) == 403
    preflight, _ = Api(url, Origin="null").send("OPTIONS", NEW)
    assert "Access-Control-Allow-Origin" not in preflight.headers
    for host in ("page.example", "127.0.0.1.example", "localhost.example:8081", "[", ""):
        assert Api(url, Host=host).refusal("GET", "/subjects") == 403
    for host in ("localhost:8081", "LOCALHOST", "127.0.0.2", "[::1]:8081"):
        assert Api(url, Host=host).get("/subjects") == []
    Api(url, **{"Content-Type": "Application/JSON; charset=utf-8"}).register("a", order(1))


def test_an_open_server_answers_to_any_name_but_not_to_web_pages():
    guard = Authenticator(open_to_anyone=True)
    guard.check({"host": "registry"})
    with pytest.raises(Refused, match="web pages"):
        guard.check({"host": "registry", "origin": "http://registry"})


def unfinished(url, header, start=b""):
    """The status of the answer to a request whose body never ends."""
    head = f"POST {NEW} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {JSON}\r\n{header}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=20) as connection:
        connection.sendall(head.encode() + start)
        return int(connection.recv(4096).split()[1])


def test_a_body_is_refused_as_soon_as_it_is_too_large(served_registry):
    url, over = served_registry.url, app.BODY_BYTES + 1
    assert unfinished(url, f"Content-Length: {over}") == 413
    assert (
        unfinished(url, "Transfer-Encoding: chunked", b"%x\r\n" % (2 * over) + b" " * over) == 413
    )
    assert Api(url).refusal("POST", NEW, b" " * over) == 413


def test_the_largest_schema_fits_in_chunks_with_every_character_escaped(served_registry):
    text = record("A", doc="x" * (2**20 - len(record("A").text))).text
    escaped = "".join(f"\\u{ord(each):04x}" for each in text).encode()
    entry = Api(served_registry.url)("POST", NEW, iter([b'{"schema":"', escaped, b'"}']))
    assert entry["schema"] == text


def test_a_body_that_stalls_is_given_up(served_registry, monkeypatch):
    monkeypatch.setattr(app, "BODY_SECONDS", 0.05)
    assert unfinished(served_registry.url, "Content-Length: 10", b"{") == 408


@pytest.mark.parametrize(("verb", "path"), [("rows", "/subjects"), ("level", "/health")])
def test_a_slow_store_holds_up_no_other_request(served_registry, monkeypatch, verb, path):
    api, inside, go = Api(served_registry.url), threading.Event(), threading.Event()
    original = getattr(EmbeddedStore, verb)

    def slowly(*arguments):
        inside.set()
        assert go.wait(20)
        return original(*arguments)

    monkeypatch.setattr(EmbeddedStore, verb, slowly)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(api.get, path)
        assert inside.wait(60)
        assert api.get("/contexts") == ["."]
        go.set()
        slow.result()


def test_a_lost_file_is_an_outage_and_never_an_unknown_schema(tmp_path, caplog):
    path = tmp_path / "schemas.db"
    with ServedRegistry(path) as server:
        api = Api(server.url)
        by_id = f"/schemas/ids/{api.register('a', order(1))['id']}"
        path.rename(tmp_path / "away")
        assert api.refusal("GET", by_id) == 50001
        assert str(path) in caplog.text
        assert str(path) not in api.message
        assert api.refusal("POST", NEW, body(order(2))) == 50001
        assert api.refusal("PUT", "/config", {"compatibility": "NONE"}) == 50001
        response, data = api.send("GET", "/health")
        assert (response.status, json.loads(data)) == (503, {"status": "unavailable"})
        (tmp_path / "away").rename(path)
        assert api.get(by_id)["schema"] == order(1).text
