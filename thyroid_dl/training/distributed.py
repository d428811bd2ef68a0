"""The processes of a training on several devices, for Lightning's DDP.

On one machine this process is rank 0 and starts the others. Lightning's own launchers cannot: they run the
user's script or notebook again, and their processes outlive a parent that is killed. Under torchrun or srun
each rank is a command of its own, and all but the first write nothing.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection

import torch
from lightning_fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning_fabric.plugins.environments.lightning import find_free_network_port

from thyroid_dl.config.keys import Config
from thyroid_dl.errors import InputError
from thyroid_dl.inference.devices import pick_device
from thyroid_dl.parallel import core_count
from thyroid_dl.training.processes import Child

_SECONDS_TO_FINISH = 10


class _OneMachine(LightningEnvironment):
    creates_processes_externally = True
    main_address = "127.0.0.1"
    main_port = 0

    def __init__(self, rank: int, port: int) -> None:
        super().__init__()
        self._rank, self.main_port = rank, port

    def local_rank(self) -> int:
        return self._rank

    def node_rank(self) -> int:
        return 0


def device_count(trainer: Config) -> int:
    """On each machine."""
    devices = trainer["devices"]
    if isinstance(devices, list) and devices and all(type(index) is int for index in devices):
        return len(devices)
    if devices in ("auto", -1):
        return torch.cuda.device_count() if pick_device(trainer["accelerator"]).type == "cuda" else 1
    if type(devices) is not int or devices < 1:
        raise InputError(
            f"trainer.devices is {devices}. Give a count, a list such as [0,1], or auto for all."
        )
    return devices


def is_follower(trainer: Config) -> bool:
    launched = _launched(trainer)
    return launched is not None and launched.global_rank() > 0


@contextmanager
def process_group(
    trainer: Config, work: Callable[[ClusterEnvironment], object]
) -> Iterator[ClusterEnvironment]:
    """This process's environment. Each further rank that has to be started runs `work`."""
    if (launched := _launched(trainer)) is not None:
        yield launched
        return
    if trainer.get("num_nodes", 1) > 1:
        raise InputError(
            "trainer.num_nodes needs a process on each node. Use launcher=slurm, srun or torchrun."
        )
    if (count := device_count(trainer)) == 1:
        yield LightningEnvironment()  # Named, or Lightning would take over a Slurm job's signals.
        return
    port = find_free_network_port()
    with ExitStack() as cleanup:
        # It is left last: under NCCL that blocks for as long as another rank is still in a collective.
        cleanup.callback(_leave_group)
        children = []
        for rank in range(1, count):
            children.append(Child(partial(_run_rank, work, _OneMachine(rank, port)), sharing=count))
            cleanup.callback(children[-1].stop)
        try:
            for child in children:
                child.connection.recv()
        except EOFError:
            raise InputError("A second training process could not start. Its error is above.") from None
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(max(1, core_count() // count))
        yield _OneMachine(0, port)
        _leave_group()  # After a good end, all ranks leave together.
        for child in children:
            child.stop(_SECONDS_TO_FINISH)


def _launched(trainer: Config) -> ClusterEnvironment | None:
    if trainer["devices"] == 1 and trainer.get("num_nodes", 1) == 1:
        return None
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    is_under_srun = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1
    return SLURMEnvironment(auto_requeue=False) if is_under_srun else None


def _run_rank(
    work: Callable[[ClusterEnvironment], object], environment: ClusterEnvironment, parent: Connection
) -> None:
    parent.send("ready")
    with suppress(InputError, KeyboardInterrupt):  # Rank 0 meets the same, and reports it.
        work(environment)
    _leave_group()


def _leave_group() -> None:
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
