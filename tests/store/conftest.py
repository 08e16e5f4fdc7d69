import pytest


@pytest.fixture
def quick_store():
    """These tests open the store as it is."""
    return False
