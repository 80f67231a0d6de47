"""`wiretag serve` as a real process."""

import itertools
import json
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

import pytest

from tests.cli.command import COMMAND, ENVIRONMENT
from tests.registry_client.schemas import order
from tests.registry_client.server.api import Api
from tests.services.served import ServerProcess
from wiretag import Registry


@pytest.fixture
def path(tmp_path):
    return tmp_path / "schemas.db"


def refused(*arguments, command=COMMAND, **variables):
    done = subprocess.run(
        [*command, "serve", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=ENVIRONMENT | variables,
        timeout=60,
    )
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def test_it_starts_a_registry_on_loopback_shares_its_file_and_stops_cleanly(path):
    with ServerProcess(path, "--compatibility", "backward") as server:
        assert server.url.startswith("http://127.0.0.1:")
        api = Api(server.url)
        assert api.get("/config") == {"compatibilityLevel": "BACKWARD"}
        schema_id = Registry(f"sqlite:///{path}").register("a", order(1))
        assert api.get("/subjects/a/versions/1")["id"] == schema_id
        assert server.stop() == 0
        assert server.log == f"Serving a new, empty registry in {path} at {server.url}\n"


def test_an_acknowledged_registration_survives_kill_9(path):
    acknowledged, progress, numbers = [], threading.Semaphore(0), itertools.count()

    def register_until_killed(subject):
        with suppress(OSError, HTTPException):
            for n in numbers:
                acknowledged.append(api.register(subject, order(n)))
                progress.release()

    with ServerProcess(path, "--compatibility", "NONE") as server:
        api = Api(server.url)
        for count in (10, 20, 30):
            with ThreadPoolExecutor() as pool:
                clients = [pool.submit(register_until_killed, subject) for subject in "abcd"]
                try:
                    while len(acknowledged) < count:
                        assert progress.acquire(timeout=60)
                finally:
                    server.kill()
            assert [client.result() for client in clients] == [None] * 4
            server.start()
            stored = api.get("/schemas")
            assert [entry for entry in acknowledged if entry not in stored] == []


def test_credentials_come_from_a_file_as_people_save_it_or_from_the_environment(path, tmp_path):
    file = tmp_path / "credentials"
    file.write_bytes(b"\xef\xbb\xbfs3cret-1\r\n\r\ns3cret-2 \r\n")
    for server, tokens in (
        (ServerProcess(path, "--credential-file", file), ["s3cret-1", "s3cret-2"]),
        (ServerProcess(path, WIRETAG_SERVE_CREDENTIAL="s3cret-3\n"), ["s3cret-3"]),
    ):
        with server:
            assert Api(server.url, Authorization="Bearer ").refusal("GET", "/subjects") == 401
            for token in tokens:
                assert Api(server.url, Authorization=f"Bearer {token}").get("/subjects") == []
        assert "s3cret" not in server.log


def test_https(path, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-out", certificate, "-keyout", key, "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    opener = build_opener(
        ProxyHandler({}), HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
    )
    with ServerProcess(path, "--tls-certificate", certificate, "--tls-key", key) as server:
        assert server.url.startswith("https://")
        with opener.open(f"{server.url}/subjects") as response:
            assert json.load(response) == []
    assert "TLS certificate" in refused("--registry", "memory://", "--tls-certificate", key)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--host", "0.0.0.0"], {}, "--open-to-anyone"),
        (["--host", "::"], {"WIRETAG_SERVE_OPEN_TO_ANYONE": "0"}, "--open-to-anyone"),
        ([], {"WIRETAG_SERVE_CREDENTIAL": ""}, "holds no credential"),
        ([], {"WIRETAG_SERVE_CREDENTIAL": "me:"}, "empty password"),
        (["--open-to-anyone"], {"WIRETAG_SERVE_CREDENTIAL": "s3cret"}, "not both"),
        (["--registry", "http://me:s3cret@localhost"], {}, "sqlite:///"),
        (["--compatibility", "sideways"], {}, "FULL_TRANSITIVE"),
    ],
)
def test_it_refuses_to_start_and_creates_nothing(path, arguments, variables, message):
    error = refused("--registry", f"sqlite:///{path}", "--port", 0, *arguments, **variables)
    assert message in error
    assert "s3cret" not in error
    assert not path.exists()


def test_a_port_in_use_and_a_file_that_is_no_registry(path):
    path.write_text("notes\n" * 100)
    assert "not a wiretag registry" in refused("--registry", f"sqlite:///{path}", "--port", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refused("--registry", "memory://", "--port", taken.getsockname()[1])


def test_only_this_command_needs_the_extra_and_names_it():
    without = (
        "import sys; sys.modules.update(uvicorn=None, starlette=None); import wiretag.__main__"
    )
    error = refused("--registry", "memory://", command=[sys.executable, "-c", without])
    assert "wiretag[server]" in error
