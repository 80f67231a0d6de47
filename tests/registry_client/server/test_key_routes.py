"""The routes of the DEK registry, as Confluent's client and others use them."""

import httpx2
import pytest
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.rules.encryption.dek_registry.dek_registry_client import (
    DekAlgorithm,
    DekRegistryClient,
)

from tests.services.served import ServedRegistry

KEK = {"name": "k", "kmsType": "local-kms", "kmsKeyId": "id"}
DEK = {"encryptedKeyMaterial": "YQ=="}


def codes(call, *arguments):
    with pytest.raises(SchemaRegistryError) as caught:
        call(*arguments)
    return caught.value.http_status_code, caught.value.error_code


@pytest.mark.parametrize(("path", "subject"), [("", "a/b"), ("", ":.eu:a"), ("/contexts/.eu", "a")])
def test_confluents_client(served_registry, path, subject):
    conf, siv = {"url": served_registry.url + path}, DekAlgorithm.AES256_SIV
    with DekRegistryClient(conf) as first, DekRegistryClient(conf) as second:
        assert codes(first.get_kek, "k") == (404, 40470)
        assert codes(first.register_kek, "k", "aws-kms", "id", True) == (422, 42271)
        kek = first.register_kek("k", "local-kms", "id", doc="d")
        assert codes(second.register_kek, "k", "local-kms", "id") == (409, 40971)
        assert second.get_kek("k") == kek
        assert codes(first.get_dek, "k", subject) == (404, 40470)
        first.register_dek("k", subject, "YQ==", siv)
        made = first.register_dek("k", subject, "Yg==", siv, 2)
        assert codes(second.register_dek, "k", subject, "Yw==", siv, 2) == (409, 40971)
        found = second.get_dek("k", subject, siv, -1, True)
        assert found.to_dict() == made.to_dict()
        assert (found.version, found.encrypted_key_material, found.key_material) == (
            2,
            "Yg==",
            None,
        )
        assert found.subject == (":.eu:a" if path else subject)


def test_listings_and_what_is_refused():
    with ServedRegistry(credentials=["t"]) as server:
        keks = f"{server.url}/dek-registry/v1/keks"
        with httpx2.Client() as http:
            assert http.get(keks).status_code == http.post(keks, json=KEK).status_code == 401
            http.headers["Authorization"] = "Bearer t"
            for name in "kl":
                http.post(keks, json=KEK | {"name": name}).raise_for_status()
            http.post(f"{keks}/k/deks", json=DEK | {"subject": ":.eu:b"}).raise_for_status()
            http.post(f"{keks}/k/deks/a", json=DEK | {"keyMaterial": "Yg=="}).raise_for_status()
            http.post(f"{keks}/k/deks/a", json=DEK | {"version": 2, "deleted": True})
            listed = {
                "": ["k", "l"],
                "?offset=1&limit=1": ["l"],
                "?subjectPrefix=a": ["k"],
                "/k/deks": ["a", ":.eu:b"],
                "/k/deks/a/versions": [1],
                "/k/deks/a/versions?deleted=true": [1, 2],
                "/k/deks/a/versions?algorithm=AES128_GCM": [],
            }
            assert {path: http.get(keks + path).json() for path in listed} == listed
            assert "keyMaterial" not in http.get(f"{keks}/k/deks/a").json()
            assert http.get(f"{keks}/k/deks/a/versions/latest?deleted=true").json()["deleted"]
            for body in (
                {},
                {"encryptedKeyMaterial": "?"},
                DEK | {"algorithm": "X"},
                DEK | {"version": 2**70},
            ):
                assert http.post(f"{keks}/k/deks/c", json=body).status_code == 422
            for method in ("PUT", "DELETE"):
                for path in ("/k", "/k/deks/a", "/k/deks/a/versions/1"):
                    assert http.request(method, keks + path, json=KEK).status_code == 405
