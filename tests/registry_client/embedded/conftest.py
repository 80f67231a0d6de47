import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "schemas #1?%41.db"


@pytest.fixture
def url(path):
    return f"sqlite:///{path}"
