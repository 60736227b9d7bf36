"""The torch process group of one Ray Train worker group."""

import ipaddress
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import ray
import ray.train
import torch.distributed as dist
from ray.train.collective import broadcast_from_rank_zero

PATIENCE = timedelta(hours=2)  # the other workers wait while the first scores a model


@contextmanager
def process_group(backend: str) -> Iterator[None]:
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    if size == 1:
        yield
        return
    with ExitStack() as cleanup:
        dist.init_process_group(
            backend, store=_store(rank, size, cleanup), rank=rank, world_size=size, timeout=PATIENCE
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
