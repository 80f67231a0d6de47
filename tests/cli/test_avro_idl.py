"""The commands take Avro IDL wherever they take a schema."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.cli.command import refuse, run, succeed

SHOP = """@namespace("shop") protocol Shop {
    import protocol "money.avpr";
    record Order { long id; money.Amount total; }
    record Refund { long id; }
}"""
MONEY = """{"protocol": "Money", "namespace": "money", "types": [
    {"type": "record", "name": "Amount", "fields": [{"name": "cents", "type": "long"}]}]}"""
INCLUDE = "--include", "common"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("common").mkdir()
    Path("common/money.avpr").write_text(MONEY)
    Path("shop.avdl").write_text(SHOP)


def test_a_type_is_named_after_a_colon():
    Path("new.avdl").write_text(SHOP.replace("total;", "total; string note;"))
    assert "shop.avdl:NAME. It has shop.Order" in refuse("generate", "shop.avdl", *INCLUDE)
    assert "class Amount:" in succeed("generate", "shop.avdl:Order", *INCLUDE).stdout
    done = run("check", "new.avdl:Order", "shop.avdl:shop.Order", *INCLUDE)
    assert (done.returncode, "default-missing at note" in done.stdout) == (1, True)
    succeed("rehearse", "shop.avdl:Refund", "new.avdl:Refund", *INCLUDE)


def test_the_pre_commit_hook_checks_every_type_of_a_file():
    hooks = (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()
    assert re.search(re.search("files: (.*)", hooks)[1], "shop.avdl")
    hook = *re.search("entry: wiretag (.*)", hooks)[1].split(), "shop.avdl", *INCLUDE
    for command in "init", "add .", "-c user.name=t -c user.email=t@example.com commit -m first":
        subprocess.run(["git", *command.split()], check=True, capture_output=True)

    renamed = SHOP.replace("record Refund", "record Returned")
    Path("shop.avdl").write_text(renamed)
    done = succeed(*hook)
    assert "compatible" in done.stdout
    assert "shop.avdl:shop.Refund is gone" in done.stderr

    moved = SHOP.replace("record Refund { long", "record billing.Refund { string")
    Path("shop.avdl").write_text(moved)
    Path("common/money.avpr").write_text(MONEY.replace("long", "string"))
    done = run(*hook)
    assert done.returncode == 1
    assert "shop.avdl:shop.Order:\nerror: type-changed at total.cents" in done.stdout
    assert "shop.avdl:shop.Refund:\nerror: type-changed at id" in done.stdout
