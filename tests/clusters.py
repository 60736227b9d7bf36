"""Real clusters on loopback, and commands that join them."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import psutil

from factory.engine.start import PRIVATE, local_settings
from tests.releases import COMMAND
from tests.store import free_ports, wait_for

RAY = str(Path(sys.executable).with_name("ray"))
HOOKS = Path(__file__).with_name("hooks")
OBJECT_STORE = 200_000_000
# `ray start` adds no node to a cluster that is kept on loopback; this is how the fake autoscaler does.
NODE = f"""
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
ports = dict(min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=0)
size = dict(num_cpus=int(sys.argv[2]), num_gpus=int(sys.argv[3]), object_store_memory={OBJECT_STORE})
node = Node(RayParams(gcs_address=sys.argv[1], **size, **ports))
print("Ray runtime started")
signal.pause()
"""


def end(process):
    """Kill a process that was started in a session of its own, with all that it started."""
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGKILL)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Cluster(ExitStack):
    def __init__(self, **settings):
        super().__init__()
        self.port, self.dashboard_port, self.metrics_port = free_ports(3)
        self.address = f"127.0.0.1:{self.port}"
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.environment = {name: value for name, value in os.environ.items() if name != PRIVATE}
        self.environment |= self.enter_context(local_settings()) | settings
        self.environment["PATH"] = f"{Path(RAY).parent}:{os.environ['PATH']}"
        self.environment |= {"PYTHONPATH": str(HOOKS), "GLOO_SOCKET_IFNAME": "lo"}
        # Ray gives a silent node a minute.
        self.environment |= {"RAY_health_check_period_ms": "1000", "RAY_health_check_initial_delay_ms": "0"}

    def start_head(self, *options):
        ports = f"--port={self.port}", f"--dashboard-port={self.dashboard_port}"
        ports += f"--metrics-export-port={self.metrics_port}", f"--ray-client-server-port={free_ports(1)[0]}"
        ports += "--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"
        memory = f"--object-store-memory={OBJECT_STORE}"
        return self._start(
            RAY, "start", "--head", "--block", f"--temp-dir={self.folder}", memory, *ports, *options
        )

    def add_node(self, hiding=None, cpus=1, gpus=0):
        """Its GPUs are only numbers. In place of the folder `hiding`, it sees an empty one."""
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hiding]
        return self._start(*hide if hiding else (), sys.executable, "-c", NODE, self.address, cpus, gpus)

    def _start(self, *words):
        node, log = self.spawn(*words, PYTHONUNBUFFERED="1")
        wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def spawn(self, *words, cwd=None, **settings):
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as log:
            process = subprocess.Popen(
                list(map(str, words)),
                cwd=cwd,
                env=self.environment | settings,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell's background job ignores Ctrl-C, and hands that down.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.callback(end, process)
        return process, Path(log.name)

    def get(self, port, path):
        token = {"Authorization": f"Bearer {self.environment['RAY_AUTH_TOKEN']}"}
        with urlopen(Request(f"http://127.0.0.1:{port}/{path}", headers=token)) as answer:
            return answer.read().decode()

    def run(self, *keys):
        return Driver(
            self, *self.spawn(*COMMAND, "run", "rgb_to_thermal", *keys, "--json", RAY_ADDRESS=self.address)
        )


class Driver:
    def __init__(self, cluster, process, log):
        self.cluster, self.process, self.log = cluster, process, log

    def result(self, status=0):
        assert self.process.wait(300) == status, self.log.read_text()
        return json.loads(self.log.read_text().splitlines()[-1])

    def wait_for(self, condition):
        def holds():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        return wait_for(holds)


@contextmanager
def holding(image):
    """Yields a function that gives the id of the process that waits to read the image, if one does."""
    hold = Path(f"{image}.hold")
    hold.touch()
    try:
        yield lambda: int(hold.read_text() or 0)
    finally:
        hold.unlink()
