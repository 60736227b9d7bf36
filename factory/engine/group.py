"""The torch process group of one Ray Train worker group."""

import ipaddress
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import ray
import ray.train
import torch
import torch.distributed as dist
from ray.train.collective import broadcast_from_rank_zero

PATIENCE = timedelta(hours=2)  # the other workers wait while the first scores a model


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    if size == 1:
        yield
        return
    with ExitStack() as cleanup:
        store = _store(rank, size, cleanup)
        store.set_timeout(PATIENCE)  # the group's own does not reach a store that it is given
        # Without `device_id`, NCCL guesses a worker's GPU from its rank, which fails on unequal nodes.
        backend, gpu = ("nccl", device) if device.type == "cuda" else ("gloo", None)
        dist.init_process_group(
            backend, store=store, rank=rank, world_size=size, timeout=PATIENCE, device_id=gpu
        )
        yield
        dist.barrier()
        dist.destroy_process_group()


def _store(rank: int, size: int, cleanup: ExitStack) -> dist.Store:
    address = ray.util.get_node_ip_address()
    if ipaddress.ip_address(address).is_loopback:
        # A TCP store would ask the name server about its clients, even on loopback.
        folder = cleanup.enter_context(tempfile.TemporaryDirectory()) if rank == 0 else None
        return dist.FileStore(f"{broadcast_from_rank_zero(folder)}/store", -1)
    listener = socket.create_server((address, 0)) if rank == 0 else None
    host, port = broadcast_from_rank_zero(listener.getsockname() if listener else None)
    return dist.TCPStore(
        host, port, size, rank == 0, master_listen_fd=listener.detach() if listener else None
    )
