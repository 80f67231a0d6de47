"""`module:Class+json` names a class's own JSON Schema."""

import json

import pytest

from tests.cli.command import run, succeed

SOURCE = """
from datetime import datetime
from decimal import Decimal
from pydantic import BaseModel, Field, HttpUrl, create_model

class Order(BaseModel):
    placed: datetime
    total: Decimal
    page: HttpUrl
    count: int

Noted = create_model("Order", __base__=Order, note=(str | None, None))
Bounded = create_model("Order", __base__=Order, count=(int, Field(gt=0)))
"""


@pytest.fixture
def named(tmp_path):
    (tmp_path / "events.py").write_text(SOURCE)
    return f"{tmp_path}/events.py:{{}}+json".format


def test_schema_and_register(named, registry, registry_url):
    printed = json.loads(succeed("schema", named("Order")).stdout)
    assert printed["properties"]["page"]["format"] == "uri"
    succeed("register", "orders", named("Order"), named("Noted"), "--registry", registry_url)
    first, _ = registry.history("orders")
    assert json.loads(first.schema.text) == printed


def test_check(named):
    assert "Compatible" in succeed("check", named("Noted"), named("Order")).stdout
    done = run("check", named("Bounded"), named("Order"))
    assert done.returncode == 1
    assert "constraint-added at count" in done.stdout


def test_rehearse(named):
    shown = succeed("rehearse", named("Order"), named("Noted"))
    assert "unseen" in shown.stdout
    assert run("rehearse", named("Order"), named("Bounded")).returncode == 1
