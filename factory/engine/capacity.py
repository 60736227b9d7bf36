"""How many workers a cluster has, and waiting for the autoscaler to add some."""

import json
import time
from collections.abc import Callable

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.experimental.internal_kv import _internal_kv_get
from ray.util import placement_group, remove_placement_group

from factory.engine.workers import Workers
from factory.errors import FactoryError

# An autoscaler looks at the demand every 5 s. Ray tells no driver which node types it could start.
REACTION_SECONDS = 20.0
POLL_SECONDS = 0.5
LOOK_SECONDS = 2.0


def present(gpu: bool) -> int:
    """A worker takes a CPU, and with `gpu` also a GPU of the same node."""
    return sum(int(min(node["CPU"], node.get("GPU" if gpu else "CPU", 0))) for node in _nodes())


class Vigil:
    """Ray Data and Tune would wait for ever for nodes that are gone, and the run would keep its claim."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._looked = self._seen = time.monotonic()

    def check(self) -> None:
        if (now := time.monotonic()) - self._looked < LOOK_SECONDS:
            return
        self._looked = now
        if present(self._workers.gpu):
            self._seen = now
        elif now - self._seen > 60 * self._workers.wait_minutes:
            raise FactoryError(
                "the cluster has lost its workers, and none came within compute.wait_minutes; "
                "the same command resumes"
            )


def cpus_per_gpu() -> int:
    """On the node that has the fewest, so that no GPU stays idle for want of a CPU."""
    return max(min((int(node["CPU"] / node["GPU"]) for node in _nodes() if node.get("GPU")), default=1), 1)


def _nodes() -> list[dict[str, float]]:
    """The resources of those that could run a worker."""
    return [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def provide(count: int, gpu: bool, minutes: float, say: Callable[[str], None]) -> int:
    """Ask for `count` workers; return how many there are once they have come, or no more are coming."""
    if (have := present(gpu)) >= count:
        return have
    say(f"Waiting for the cluster to offer {count} {'GPU' if gpu else 'CPU'}(s); it has {have}")
    # One group each, since the autoscaler ignores a group that it can meet only in part.
    demands = [placement_group([{"CPU": 1, "GPU": 1} if gpu else {"CPU": 1}]) for _ in range(count)]
    began = stirred = time.monotonic()
    try:
        while (have := present(gpu)) < count:
            now = time.monotonic()
            stirred = now if _is_adding_nodes() else stirred
            if now - stirred > REACTION_SECONDS or now - began > 60 * minutes:
                break
            time.sleep(POLL_SECONDS)
    finally:
        for demand in demands:
            remove_placement_group(demand)
    return have


def _is_adding_nodes() -> bool:
    """Or trying to, as when spot machines are short."""
    if is_autoscaler_v2():
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        return bool(status.pending_launches or status.pending_nodes or status.failed_launches)
    report = json.loads(_internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}").get("autoscaler_report", {})
    types = report.get("node_availability_summary", {}).get("node_availabilities", {}).values()
    return bool(
        report.get("pending_launches")
        or report.get("pending_nodes")
        or any(not entry["is_available"] for entry in types)
    )
