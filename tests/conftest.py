"""Fixtures for what lies outside Python. The run ends by saying which ones it lacked."""

import gc
import os
from collections import Counter
from pathlib import Path

import pytest

from tests.services.avro_java import AvroJava
from tests.services.containers import ActiveMQ, ForeignRegistry, Kafka, RabbitMQ
from tests.services.postgres import Postgres
from tests.services.served import ServedRegistry


def pytest_addoption(parser):
    parser.addoption(
        "--no-services",
        action="store_true",
        help="skip tests that need a container, Java or PostgreSQL",
    )


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all the imported libraries and all the tests.


@pytest.fixture(scope="session")
def services(pytestconfig):
    if pytestconfig.getoption("--no-services"):
        pytest.skip("Services: left out by --no-services")


@pytest.fixture(scope="session")
def kafka(services):
    with Kafka() as service:
        yield service


@pytest.fixture(scope="session")
def rabbitmq(services):
    with RabbitMQ() as service:
        yield service


@pytest.fixture(scope="session")
def activemq(services):
    with ActiveMQ() as service:
        yield service


@pytest.fixture(scope="session")
def foreign_registry(services):
    with ForeignRegistry() as service:
        yield service


@pytest.fixture(scope="session")
def postgres(services):
    with Postgres() as service:
        yield service


@pytest.fixture
def served_registry():
    with ServedRegistry() as service:
        yield service


@pytest.fixture(scope="session")
def avro_java(services):
    return AvroJava()


@pytest.fixture(scope="session")
def conformance():
    folder = os.environ.get("WIRETAG_CONFORMANCE")
    if not folder:
        pytest.skip("Conformance files: WIRETAG_CONFORMANCE does not name their folder")
    return Path(folder).resolve(strict=True)


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    if reasons:
        terminalreporter.section("left out", yellow=True)
    for reason, count in reasons.items():
        terminalreporter.line(f"{count:4} skipped  {reason}")
