"""URLs, credentials and TLS."""

import logging
import ssl
import traceback
from base64 import b64encode

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from tests.registry_client.schemas import order
from tests.services.faulty import FaultyRegistry, disconnect, forward, hang, reply
from tests.services.served import ServedRegistry
from wiretag import Registry
from wiretag.serdes.errors import RegistryError, RegistryUnavailable

SECRET = "hunter2"


def with_login(url, login):
    return url.replace("://", f"://{login}@")


def authorizations(server):
    return [each.headers.get("authorization") for each in server.requests]


def test_each_kind_of_credential_is_accepted():
    with ServedRegistry(credentials=["me:p@/ss:é", "t0ken"]) as server:
        for registry in (
            Registry(with_login(server.url, "me:p@%2Fss:é")),
            Registry(with_login(server.url, "me:old"), basic_auth=("me", "p@/ss:é")),
            Registry(server.url, token="t0ken\n"),
            Registry(server.url, token=lambda: "t0ken"),
        ):
            assert registry.schema(registry.register("a", order(1))) == order(1)
        with pytest.raises(RegistryError, match="401"):
            Registry(server.url).ping()


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("body", [b"<html>", {"error_code": 40403, "message": "not found"}])
def test_refused_credentials_are_neither_an_outage_nor_an_unknown_id(faulty, status, body):
    faulty.always = reply(status, body)
    with pytest.raises(RegistryError, match="Check the credentials") as caught:
        Registry(faulty.url, token="t").schema(1)
    assert type(caught.value) is RegistryError
    assert len(faulty.requests) == 1


def test_a_token_is_kept_until_it_is_refused(faulty):
    registry = Registry(faulty.url, token=iter("abcd").__next__)
    faulty.cue(forward, reply(401), forward, forward, reply(401), reply(401))
    for _ in range(3):
        registry.ping()
    with pytest.raises(RegistryError, match="401"):
        registry.ping()
    assert authorizations(faulty) == [f"Bearer {each}" for each in "aabbbc"]


def test_a_token_function_that_hangs_meets_the_deadline(faulty):
    with pytest.raises(RegistryUnavailable, match="timeout"):
        Registry(faulty.url, token=faulty.closing.wait, timeout=0.2).ping()


def test_extra_headers_are_sent(faulty):
    Registry(faulty.url, headers={"target-sr-cluster": "lsrc-1"}).ping()
    assert faulty.requests[0].headers["target-sr-cluster"] == "lsrc-1"


def test_the_environments_proxy_is_used_unless_it_exempts_the_host(faulty, monkeypatch):
    faulty.always = reply(200, ["through the proxy"])
    monkeypatch.setenv("http_proxy", faulty.url)
    for exempt, subjects in [("other.test", ["through the proxy"]), ("127.0.0.1", [])]:
        monkeypatch.setenv("no_proxy", exempt)
        assert Registry(faulty.behind).subjects() == subjects


@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_redirect_is_not_followed(faulty, status):
    with FaultyRegistry(faulty.behind) as elsewhere:
        faulty.always = reply(status, Location=elsewhere.url)
        with pytest.raises(RegistryUnavailable, match="redirects are not followed"):
            Registry(faulty.url, token=SECRET).ping()
        assert elsewhere.requests == []


def test_a_urls_login_goes_only_to_that_url(faulty, monkeypatch):
    with FaultyRegistry(faulty.behind) as first:
        first.always = reply(503)
        monkeypatch.setenv(
            "WIRETAG_REGISTRY", f" {with_login(first.url, 'a:b,c')}/, {faulty.url}\n"
        )
        Registry().ping()
    assert authorizations(first) == [f"Basic {b64encode(b'a:b,c').decode()}"]
    assert authorizations(faulty) == [None]


def leaky_token():
    raise OSError(f"cannot reach the issuer with client_secret={SECRET}")


@pytest.mark.parametrize("fault", [reply(401), reply(502), reply(404, {}), disconnect, hang, None])
@pytest.mark.parametrize("kind", ["url", "basic_auth", "token"])
def test_a_secret_is_never_shown(faulty, dead_url, caplog, kind, fault):
    caplog.set_level(logging.DEBUG)
    faulty.always = fault
    url = faulty.url if fault else dead_url
    options = {"url": {}, "basic_auth": {kind: ("me", SECRET)}, "token": {kind: SECRET}}[kind]
    registry = Registry(url if options else with_login(url, f"me:{SECRET}"), timeout=0.3, **options)
    with pytest.raises(RegistryError) as caught:
        registry.register("a", order(1))
    ours = caught.tb.tb_next
    report = traceback.TracebackException(caught.type, caught.value, ours, capture_locals=True)
    shown = "".join([*report.format(), caplog.text, repr(registry), repr(vars(registry))])
    assert url in shown
    assert SECRET not in shown
    assert b64encode(f"me:{SECRET}".encode()).decode() not in shown


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        (f"http://me:{SECRET}/x@127.0.0.1", {}, "%2F"),
        (f"http://127.0.0.1:1/{SECRET}@127.0.0.1", {}, "%2F"),
        (f"http://me:{SECRET}", {}, "must look like"),
        (f"http://127.0.0.1/?key={SECRET}", {}, "no query"),
        (f"me:{SECRET}@127.0.0.1:8081", {}, "must be https://"),
        ("http://127.0.0.1:99999", {}, "must look like"),
        ("http://", {}, "must look like"),
        (["memory://", "memory://"], {}, "several URLs"),
        (None, {}, "WIRETAG_REGISTRY"),
        ("{}/contexts/.a", {"context": ".b"}, "same context"),
        ("{}", {"context": "../config"}, "a context is"),
        ("{}", {"timeout": None}, "timeout"),
        ("{}", {"basic_auth": f"me:{SECRET}"}, r"\(user, password\)"),
        ("{}", {"basic_auth": ("me", SECRET), "token": SECRET}, "either"),
        ("{}", {"token": f"{SECRET}\nX: y"}, "one line"),
        ("{}", {"token": lambda: f"{SECRET}\nX: y"}, "one line"),
        ("{}", {"token": leaky_token}, "token function raised OSError"),
        ("{}", {"headers": {"X-Key": f"{SECRET}\0"}}, "one line"),
        ("{}", {"ca_file": "missing.pem", "key_password": SECRET}, "missing.pem"),
        ("{}", {"headers": [("X-Key", SECRET)]}, "mapping"),
        ("{}", {"ca_file": 5}, "cannot use the ca_file"),
        ("{}", {"cache_dir": True}, "cache_dir must be"),
        ("{}", {"key_file": "key.pem"}, "needs a cert_file"),
    ],
)
def test_bad_settings_are_explained_without_the_secret(faulty, monkeypatch, url, options, message):
    monkeypatch.delenv("WIRETAG_REGISTRY", raising=False)
    with pytest.raises(RegistryError, match=message) as caught:
        Registry(url.format(faulty.url) if isinstance(url, str) else url, **options).ping()
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert faulty.requests == []


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


def server_context(authority, name="127.0.0.1"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    return context


def test_a_private_authority_must_be_named(faulty, authority, ca_file):
    with FaultyRegistry(faulty.behind, server_context(authority)) as server:
        with pytest.raises(RegistryUnavailable, match="certificate verify failed"):
            Registry(server.url, token=SECRET).ping()
        assert server.requests == []
        assert Registry(server.url, ca_file=ca_file).subjects() == []


def test_the_systems_authorities_apply_if_any_url_is_https(
    faulty, dead_url, authority, ca_file, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    with FaultyRegistry(faulty.behind, server_context(authority)) as server:
        assert Registry([dead_url, server.url]).subjects() == []


def test_the_certificate_must_be_this_hosts(faulty, authority, ca_file):
    with FaultyRegistry(faulty.behind, server_context(authority, "other.test")) as server:
        with pytest.raises(RegistryUnavailable, match="mismatch"):
            Registry(server.url, ca_file=ca_file).ping()
        assert server.requests == []


def test_a_client_certificate(faulty, authority, ca_file, tmp_path):
    context, client = server_context(authority), authority.issue_cert("client.test")
    context.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(context)
    both, cert, key = (tmp_path / name for name in ("both.pem", "cert.pem", "key.pem"))
    client.private_key_and_cert_chain_pem.write_to_path(both)
    client.cert_chain_pems[0].write_to_path(cert)
    key.write_bytes(
        serialization.load_pem_private_key(client.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(SECRET.encode()),
        )
    )
    with FaultyRegistry(faulty.behind, context) as server:
        with pytest.raises(RegistryUnavailable):
            Registry(server.url, ca_file=ca_file).ping()
        with pytest.raises(RegistryError, match="key_password"):
            Registry(server.url, ca_file=ca_file, cert_file=cert, key_file=key).ping()
        assert server.requests == []
        for files in (
            {"cert_file": both},
            {"cert_file": cert, "key_file": key, "key_password": SECRET},
        ):
            assert Registry(server.url, ca_file=ca_file, **files).subjects() == []
