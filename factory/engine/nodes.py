"""Asking each node of a cluster."""

from collections.abc import Callable

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from factory.engine.failures import explain


def on_other_nodes(check: Callable[[], None]) -> None:
    """Raise what `check` raises on any node that could run a worker, besides the driver's own."""
    own = ray.get_runtime_context().get_node_id()
    ids = [node["NodeID"] for node in ray.nodes() if node["Alive"] and "CPU" in node["Resources"]]
    task = ray.remote(num_cpus=0, max_retries=0)(lambda: check())
    places = (NodeAffinitySchedulingStrategy(id, soft=False) for id in ids if id != own)
    for answer in [task.options(scheduling_strategy=place).remote() for place in places]:
        try:
            ray.get(answer)
        except RayError as error:
            if isinstance(error, RayTaskError):  # else the node has gone, as nodes may
                raise explain(error) from error
