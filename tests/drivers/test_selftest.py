"""Other makers' drivers give right results. `make test` runs the short part."""

import pytest
from files import DIGITS, PROGRAMS
from kernel_report import model_of

DRIVERS = ["intel", "pocl7", "rusticl", "rusticl22"]


def assert_passes(done):
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed over" not in done.stdout


def test_short_part(on_driver):
    """Intel's runtime needs a newer oneTBB than the one that Tandem has loaded by then."""
    assert_passes(on_driver("intel", "tandem", "check", DIGITS, "--no-fallback"))
    assert_passes(on_driver("intel", "tandem", "selftest", "--filter", "conv_strided"))


@pytest.mark.parametrize("driver", DRIVERS)
def test_every_case(on_driver, driver):
    assert_passes(on_driver(driver, "tandem", "selftest"))


@pytest.mark.parametrize("network", ["resnet18", "mobilenet_v3_large", "minilm"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_network(on_driver, driver, network):
    model = model_of(network, PROGRAMS.parent / "models")
    shape = ["--shape", "1x128"] if network == "minilm" else []
    assert_passes(on_driver(driver, "tandem", "check", model, "--no-fallback", *shape))
