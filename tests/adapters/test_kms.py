"""`LocalKms` and `AwsKms`, beside Confluent's drivers. AWS is moto's imitation."""

import logging
import traceback
from base64 import b64encode
from types import SimpleNamespace

import boto3
import botocore.endpoint
import pytest

from tests.services.aws import REGION, moto_server, new_key
from tests.services.faulty import FaultyRegistry, disconnect, hang, reply
from wiretag import KmsUnavailable, RuleError
from wiretag.encryption import AwsKms, LocalKms

DATA_KEY = b"\x1a\x20planted-data-key-of-32-bytes...."
LOCAL = "local-kms://orders"


def leaks(text):
    return "planted-data" in text or b64encode(DATA_KEY).decode() in text


def everything_about(error):
    return "".join(traceback.format_exception(error)) + repr(error) + repr(error.__context__)


def test_local_keys_are_interchangeable_with_confluents():
    pytest.importorskip("tink.aead", reason="it has no wheel for this Python").register()
    from confluent_kafka.schema_registry.rules.encryption.localkms.local_client import (
        LocalKmsClient,
    )

    ours, theirs = LocalKms("sécret"), LocalKmsClient("sécret").get_aead(LOCAL)
    assert theirs.decrypt(ours.wrap(LOCAL, DATA_KEY), b"") == DATA_KEY
    assert ours.unwrap(LOCAL, theirs.encrypt(DATA_KEY, b"")) == DATA_KEY


def test_a_local_kms_refuses_what_is_not_its_own():
    kms = LocalKms("planted-data-secret")
    wrapped = kms.wrap(LOCAL, DATA_KEY)
    assert kms.unwrap(LOCAL, wrapped) == DATA_KEY
    assert wrapped != kms.wrap(LOCAL, DATA_KEY)
    for wrong in (LocalKms("other").wrap(LOCAL, DATA_KEY), wrapped[:5], b""):
        with pytest.raises(RuleError, match="secret") as caught:
            kms.unwrap(LOCAL, wrong)
        assert not leaks(everything_about(caught.value) + repr(kms) + repr(vars(kms)))
    with pytest.raises(RuleError, match="only local-kms://"):
        kms.wrap("aws-kms://arn", DATA_KEY)
    for secret in ("", None, b"bytes"):
        with pytest.raises(RuleError, match="must be a string"):
            LocalKms(secret)


@pytest.fixture(scope="module")
def aws():
    with moto_server() as url, FaultyRegistry(behind=url) as faulty:
        yield SimpleNamespace(url=url, key=new_key(url), faulty=faulty, session=boto3.Session())


def test_aws_keys_are_interchangeable_with_confluents(aws):
    pytest.importorskip("tink", reason="it has no wheel for this Python")
    from confluent_kafka.schema_registry.rules.encryption.awskms.aws_driver import AwsKmsDriver

    ours, theirs = AwsKms(), AwsKmsDriver().new_kms_client({}, aws.key).get_aead(aws.key)
    assert theirs.decrypt(ours.wrap(aws.key, DATA_KEY), b"") == DATA_KEY
    assert ours.unwrap(aws.key, theirs.encrypt(DATA_KEY, b"")) == DATA_KEY


def test_botocores_debug_log_has_no_data_key_but_is_otherwise_left_alone(aws, caplog):
    kms = AwsKms(aws.session)
    with caplog.at_level(logging.DEBUG):
        assert kms.unwrap(aws.key, kms.wrap(aws.key, DATA_KEY)) == DATA_KEY
        assert not leaks(caplog.text)
        own = aws.session.client("kms", REGION)
        own.encrypt(KeyId=aws.key.removeprefix("aws-kms://"), Plaintext=DATA_KEY)
        assert leaks(caplog.text)


def test_an_unknown_key_is_not_an_outage(aws):
    kms = AwsKms(aws.session)
    for call, key in [
        (kms.wrap, aws.key[:-12] + "0" * 12),
        (kms.unwrap, aws.key),
        (kms.wrap, LOCAL),
        (kms.wrap, aws.key.replace(REGION, "example.com/")),
    ]:
        with pytest.raises(RuleError) as caught:
            call(key, DATA_KEY)
        assert not leaks(everything_about(caught.value))


def error(status, code):
    return reply(status, {"__type": code, "message": b64encode(DATA_KEY).decode()})


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (error(400, "ThrottlingException"), KmsUnavailable),
        (error(500, "KMSInternalException"), KmsUnavailable),
        (reply(503, b"<html>"), KmsUnavailable),
        (reply(429), KmsUnavailable),
        (reply(200, b"<html>"), KmsUnavailable),
        (hang, KmsUnavailable),
        (disconnect, KmsUnavailable),
        (error(400, "AccessDeniedException"), RuleError),
        (error(400, "DisabledException"), RuleError),
        (error(403, "UnrecognizedClientException"), RuleError),
    ],
)
def test_only_an_outage_is_waited_out(aws, monkeypatch, fault, expected):
    monkeypatch.setattr(botocore.endpoint, "time", SimpleNamespace(sleep=lambda seconds: None))
    aws.faulty.always = fault
    kms = AwsKms(aws.session, endpoint_url=aws.faulty.url, timeout=0.2 if fault is hang else 10)
    with pytest.raises(expected) as caught:
        kms.wrap(aws.key, DATA_KEY)
    assert not leaks(everything_about(caught.value))
