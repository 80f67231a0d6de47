"""Real programs that the tests run against."""

import os

import pytest


def unavailable(reason):
    """Skips the test, or fails it where the services are required."""
    if os.environ.get("WIRETAG_REQUIRE_SERVICES") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
