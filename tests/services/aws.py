"""moto's imitation of AWS on loopback, with boto3 told to look nowhere else."""

import os
from contextlib import contextmanager

import boto3
import pytest
from moto.server import ThreadedMotoServer

REGION = "eu-west-1"


@contextmanager
def moto_server():
    """Gives its URL, which is also in `AWS_ENDPOINT_URL` meanwhile."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        variables = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "testing")
        variables |= dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
        for name, value in (variables | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
            patch.setenv(name, value)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        try:
            url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
            patch.setenv("AWS_ENDPOINT_URL", url)
            yield url
        finally:
            server.stop()


def new_key(url):
    """The URI of a new key."""
    client = boto3.Session().client("kms", REGION, endpoint_url=url)
    return f"aws-kms://{client.create_key()['KeyMetadata']['Arn']}"
