"""Each example runs as it is, and an old consumer reads what a new producer wrote."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.command import ENVIRONMENT

EXAMPLES = Path(__file__).parents[2] / "examples"
AS_V1 = "{'id': 17, 'total': Decimal('19.99'), 'coupon': None}"


@pytest.mark.parametrize("name", sorted({each.stem for each in EXAMPLES.glob("*.py")} - {"shop"}))
def test_example(name, kafka, rabbitmq, tmp_path):
    services = {"WIRETAG_KAFKA": kafka.bootstrap, "WIRETAG_AMQP": rabbitmq.url}
    command = [sys.executable, EXAMPLES / f"{name}.py"]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env=ENVIRONMENT | services,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    assert AS_V1 in done.stdout.splitlines()
