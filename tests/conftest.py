import os
from pathlib import Path

import pytest

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which may not be redistributed."""
    if "FACTORY_TEST_DATA" not in os.environ:
        pytest.skip("set FACTORY_TEST_DATA to the folder of real data sets")
    return Path(os.environ["FACTORY_TEST_DATA"]).resolve()


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU")
