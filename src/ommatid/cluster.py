"""Work on a Dask cluster, whose workers must see the same files under the same paths."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ommatid.errors import InputError, optional
from ommatid.threads import Map, bounded_map


@contextmanager
def cluster_map(address: str) -> Iterator[Map]:
    """Yield a ``map`` that runs on the cluster of this scheduler. Dask gives a dead worker's tasks to the others."""
    distributed = optional("distributed", "large", "--scheduler needs Dask")
    try:
        distributed.comm.get_address_host_port(address)
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; start one, or check the address") from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            yield partial(bounded_map, client.get_executor(pure=False), 4 * max(16, sum(client.nthreads().values())))
        except distributed.KilledWorker as error:
            raise InputError(
                f"one task killed several workers at {address}; give them more memory, then --resume"
            ) from error
