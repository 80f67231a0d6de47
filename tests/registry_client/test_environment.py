"""`Registry()` reads the variables that the command reads."""

import inspect

import pytest

from wiretag import Registry, RegistryError
from wiretag.cli.options import RegistryOptions
from wiretag.registry_client.environment import with_variables


@pytest.fixture
def environment(faulty, monkeypatch):
    monkeypatch.setenv("WIRETAG_REGISTRY", faulty.url)
    return lambda suffix, value: monkeypatch.setenv(f"WIRETAG_REGISTRY_{suffix}", value)


def test_every_option_of_the_command_has_its_variable(environment):
    _, *options = RegistryOptions.parameters()
    for option in options:
        suffix = option.annotation.__metadata__[0].suffix
        environment(suffix[1:].upper().replace("-", "_"), f"{option.name}:x")
    of_command = RegistryOptions(frozenset(), **{each.name: f"{each.name}:x" for each in options})
    assert with_variables(dict.fromkeys(of_command.settings())) == of_command.settings()
    assert of_command.settings().keys() <= inspect.signature(Registry).parameters.keys()


def test_the_variables_go_only_to_the_registry_that_the_environment_names(faulty, environment):
    environment("AUTH", "me:a:b")
    environment("CONTEXT", ".staging")
    for registry in (Registry(), Registry(token="t", context="."), Registry(faulty.url)):
        registry.ping()
    seen = [
        (each.headers.get("authorization"), ".staging" in each.path) for each in faulty.requests
    ]
    assert seen == [("Basic bWU6YTpi", True), ("Bearer t", False), (None, False)]


def test_a_login_without_a_colon_is_not_quoted(environment):
    environment("AUTH", "hunter2")
    with pytest.raises(RegistryError, match=r"^WIRETAG_REGISTRY_AUTH is written USER:PASSWORD$"):
        Registry()
