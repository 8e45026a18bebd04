import os

import pytest
import tandem


@pytest.fixture
def opencl():
    if len(tandem.devices()) == 1:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no OpenCL device")
    return os.environ.get("TANDEM_TEST_OPENCL", "opencl")


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("opencl")
