import json
import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from factory.cli import cap_hub_timeout, main
from factory.engine.start import start_local
from factory.memory import tidy_less
from factory.scenes import write_scenes
from factory.storage import locate
from tests.store import Store

# No test may find the user's own cluster or cloud. Ray's workers inherit this, and read the files later.
AWS = tempfile.TemporaryDirectory(prefix="factory-aws-")
for name in [name for name in os.environ if name.startswith("AWS_") or name == "RAY_ADDRESS"]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = f"{AWS.name}/config"
os.environ["AWS_SHARED_CREDENTIALS_FILE"] = f"{AWS.name}/credentials"
cap_hub_timeout()
tidy_less()


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which may not be redistributed."""
    if "FACTORY_TEST_DATA" not in os.environ:
        pytest.skip("set FACTORY_TEST_DATA to the folder of real data sets")
    return Path(os.environ["FACTORY_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def cluster():
    """One local Ray for all tests, as starting it takes seconds."""
    with start_local(cpus=2):
        yield


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on the PATH")
    with Store(tmp_path_factory.mktemp("store"), Path(AWS.name)) as running:
        yield running


@pytest.fixture(scope="session")
def extractor(tmp_path_factory):
    """A folder with a tiny untrained network in the hub's layout."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("extractor")
    torch.manual_seed(0)
    shape = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1], layer_type="basic")
    transformers.ResNetModel(shape).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 64, "width": 64}).save_pretrained(folder)
    return folder


@pytest.fixture
def bucket(store):
    """An empty prefix in a store that behaves, until a test sets `store.fault`."""
    store.requests.clear()
    yield f"s3://{store.bucket}/{uuid.uuid4().hex}"
    store.fault = None


@pytest.fixture
def factory(capfd):
    """Runs a command in this process, checks its exit status, and returns its JSON with what it said."""

    def command(*words, status=0):
        capfd.readouterr()
        exit_status = main([*map(str, words), "--json"])
        printed = capfd.readouterr()
        assert exit_status == status, printed.err
        # Between commands, the shared cluster's own lines go to standard output too.
        (line,) = (line for line in printed.out.splitlines() if line.startswith("{"))
        return json.loads(line) | {"said": printed.err}

    return command


@pytest.fixture
def scenes(tmp_path):
    write_scenes(locate(tmp_path / "scenes"), 6, size=(96, 72))
    return tmp_path / "scenes"


@pytest.fixture
def run(factory, cluster, scenes, tmp_path, request, monkeypatch):
    """`factory run` from `scenes` to `out`. One worker is the quickest here, as each has to load torch.

    Unless the test is marked `on_ray`, that is a child process, as in so small a run without a cluster.
    """
    if not request.node.get_closest_marker("on_ray"):
        monkeypatch.setattr("factory.engine.session.Session._needs_ray", lambda *_: False)
        monkeypatch.setattr("factory.engine.session.usable_cores", lambda: 1)

    def command(*keys, status=0):
        paths = f"source.path={scenes}", f"output.path={tmp_path / 'out'}"
        usual = "output.formats=[parquet]", "compute.workers=1"
        return factory("run", "rgb_to_thermal", *paths, *usual, *keys, status=status)

    return command


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU")
