import pytest


@pytest.fixture
def copied_databases():
    """Here a new database is made by the migrations themselves."""
