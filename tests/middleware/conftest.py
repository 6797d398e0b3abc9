import pytest

from tests.middleware.virtual_time import virtual_time  # noqa: F401


@pytest.fixture(autouse=True)
def use_virtual_time(request):
    """Run every test on virtual time, unless it uses the mock provider's sockets."""
    if "provider" not in request.fixturenames:
        request.getfixturevalue("virtual_time")
