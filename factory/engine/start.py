"""Starting Ray, or joining a cluster. The rest of this package may be imported only afterwards."""

import json
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from factory.errors import AccessError, FactoryError, InputError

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
# What tells a worker which store a path means. Credentials stay out: Ray logs and shows these.
STORE_SETTINGS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION")
JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set by `ray job submit`
PRIVATE = "FACTORY_PRIVATE_RAY"


def is_ray_given() -> bool:
    """Whether there is one to use, so that none has to be started."""
    return _is_connected() or _address() != "local"


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def _address() -> str:
    return os.environ.get("RAY_ADDRESS") or "local"


@contextmanager
def connect() -> Iterator[bool]:
    """Use the Ray that this process is connected to, else RAY_ADDRESS's, else a private local one.

    Yields whether it is a private one, which no other machine can join.
    """
    if _is_connected():
        yield PRIVATE in os.environ
    elif _address() == "local":
        with start_local():
            yield True
    else:
        with _join(_address()):
            yield False


def _join(address: str) -> AbstractContextManager[object]:
    if "://" in address:
        raise InputError(
            "RAY_ADDRESS is a URL, which is for `ray job submit`; submit this command that way, "
            "or on a node of the cluster set RAY_ADDRESS=auto"
        )
    import ray
    from ray.exceptions import AuthenticationError

    settings = WORKER_SETTINGS | {
        name: value for name in STORE_SETTINGS if (value := os.environ.get(name)) and "@" not in value
    }
    if JOB_CONFIG in os.environ:  # the job has brought its code, and Ray refuses a setting given twice
        given = json.loads(os.environ[JOB_CONFIG]).get("runtime_env", {}).get("env_vars", {})
        runtime_env: dict[str, object] = {"env_vars": {k: v for k, v in settings.items() if k not in given}}
    else:  # so that workers make rows with the code that planned them
        runtime_env = {"env_vars": settings, "py_modules": [str(Path(__file__).parents[1])]}
    try:
        host, _, port = address.rpartition(":")
        if port.isdecimal():  # Ray itself would keep trying for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        return ray.init(address, runtime_env=runtime_env)
    except (OSError, AuthenticationError) as error:
        raise AccessError(
            f"RAY_ADDRESS: cannot join {address} ({error}); check that it runs, and RAY_AUTH_TOKEN"
        ) from None


@contextmanager
def local_settings() -> Iterator[dict[str, str]]:
    """The environment in which a Ray that starts listens on loopback alone and contacts nobody."""
    with tempfile.TemporaryDirectory(prefix="factory-") as home:
        # Ray asks the cloud providers' metadata addresses where it runs, unless this file exists.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
        yield LOCAL_SETTINGS | {"HOME": home, "RAY_AUTH_TOKEN": token}


@contextmanager
def start_local(cpus: int | None = None) -> Iterator[None]:
    workers = {
        **WORKER_SETTINGS,
        "HOME": str(Path.home()),  # for the model cache and credentials
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process that one machine has no use for
    }
    with ExitStack() as stack:
        settings = stack.enter_context(local_settings())
        home = settings.pop("HOME")
        os.environ["RAY_AUTH_TOKEN"] = settings["RAY_AUTH_TOKEN"]  # Ray keeps the first that it reads
        stack.enter_context(_environment(settings | {PRIVATE: "1"}))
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
