"""Starting Ray, or joining a cluster. The rest of this package may be imported only afterwards."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from factory.errors import FactoryError

# Ray reads these when it is imported.
LOCAL_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # bind to loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off:",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # a late call from a thread would start a Ray without these settings
}
WORKER_SETTINGS = {
    # glibc otherwise maps and unmaps each large temporary array, and faults its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
}


@contextmanager
def connect(cpus: int | None = None) -> Iterator[None]:
    """Use the Ray that this process is connected to, else RAY_ADDRESS's, else a private local one."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
    elif os.environ.get("RAY_ADDRESS", "local") == "local":
        with start_local(cpus):
            yield
    else:
        import ray

        with ray.init(runtime_env={"env_vars": WORKER_SETTINGS}):
            yield


@contextmanager
def start_local(cpus: int | None = None) -> Iterator[None]:
    """A Ray that listens on loopback alone and contacts nobody."""
    workers = {
        **WORKER_SETTINGS,
        "HOME": str(Path.home()),  # for the model cache and credentials
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process that one machine has no use for
    }
    with ExitStack() as stack:
        # Ray asks the cloud providers' metadata addresses where it runs, unless this file exists.
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="factory-"))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        stack.enter_context(_environment(LOCAL_SETTINGS))
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        with _environment({"HOME": home}):
            import ray
            from ray._private.ray_constants import ENABLE_RAY_CLUSTER

            if ENABLE_RAY_CLUSTER:
                raise FactoryError("Ray was imported too early to keep it on loopback; import it later")
            stack.enter_context(
                ray.init("local", num_cpus=cpus, include_dashboard=False, runtime_env={"env_vars": workers})
            )
        yield


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
