"""`register` declares rules and tags, and `history` shows them."""

import pytest

from tests.cli.command import from_lines, record, refuse, succeed


@pytest.fixture
def given(tmp_path):
    schema = record(tmp_path / "order.avsc", email="string", total="long")
    return "orders", schema, "--registry", f"sqlite:///{tmp_path}/schemas.db"


def test_rules_come_change_and_go(given):
    pytest.importorskip("cel_expr_python", reason="the CEL engine has no wheel for this Python")
    encrypt = "--encrypt", "PII", "--key", "local-kms://k"
    done = succeed("register", *given, *encrypt, "--tag", "Order.email=PII")
    assert "is version 1 of orders" in done.stderr
    condition = "--condition", "positive = message.total >= 0"
    succeed("register", *given, *encrypt, "--expiry-days", 7, *condition)
    succeed("register", *given, "--remove-rule", "encrypt-PII", "--tag", "Order.email=")
    lines = succeed("history", "orders", *given[2:]).stdout.splitlines()
    rule = (
        "rule encrypt-PII: ENCRYPT on WRITEREAD, fields tagged PII, key local-kms://k, AES256_GCM"
    )
    assert [each.split("  id")[0] for each in lines] == [
        "version 1",
        f"  added {rule}",
        "  added tags of Order.email: PII",
        "version 2",
        "  added rule positive: CEL on WRITE, message.total >= 0",
        f"  changed {rule}, 7 days a data key",
        "version 3",
        "  removed rule encrypt-PII",
        "  removed tags of Order.email",
    ]
    first = from_lines(succeed("history", "orders", "--json", *given[2:]).stdout)[0]
    assert (first["rules"][0]["type"], first["tags"]) == ("ENCRYPT", {"Order.email": ["PII"]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--key", "local-kms://k"], "--key needs --encrypt"),
        (["--encrypt", "PII", "--key", "local-kms://k"], "--tag Order.email=PII"),
        (["--condition", "message.total >= 0"], "NAME=CEL"),
    ],
)
def test_a_declaration_that_would_do_nothing_is_refused(given, options, message):
    assert message in refuse("register", *given, *options)
