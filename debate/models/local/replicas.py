"""Runs copies of a local model as Ray actors. The engine and the store stay in the driver."""

import asyncio
import importlib.util
import logging
import os
import socket
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

from arc import InputError
from arc.task import digest
from debate.models.chat import Misconfigured, Overlong, Reply, Request, Stop, Transient
from debate.models.local.model import LocalModel
from debate.models.local.weights import Weights
from debate.settings.options import Options

log = logging.getLogger("debate")
# Ray places an actor some time after it is asked for, and until then counts its GPU as free.
HOLDING_GPUS: WeakSet["Replicas"] = WeakSet()


class Replica:
    def __init__(self, weights: Weights, cache_mb: int | None) -> None:
        self.model = LocalModel(weights, cache_mb)

    async def reply(self, request: Request, seed: int) -> Reply | Overlong | Stop:
        try:
            return await self.model.reply(request, seed)
        except (Overlong, Stop) as error:  # returned, because Ray wraps what is raised
            return error


class Replicas:
    def __init__(self, weights: Weights, options: Options) -> None:
        if not importlib.util.find_spec("ray"):
            raise InputError('--replicas and --ray need their extra: pip install ".[ray]"')
        if weights.device.startswith("cuda") and weights.device not in ("cuda", "cuda:0"):
            raise InputError(
                f"Ray gives each replica its GPU, so --device {weights.device} cannot be used with --replicas or "
                "--ray; give --device cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES"
            )
        self.weights = weights
        self.options = options
        self.identity = weights.identity
        self.actors: list[Any] = []
        self.homes: dict[str, Any] = {}
        self.started = self.connected_here = False

    def start(self) -> None:
        if not self.options.ray:  # so a cluster of our own uses loopback; Ray reads this on import
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        if not ray.is_initialized():
            try:
                host, _, port = (self.options.ray or "").rpartition("/")[2].rpartition(":")
                if host:  # Ray itself would keep trying for minutes
                    socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
                # Even with no dashboard and no usage reports, Ray's API server probes cloud metadata addresses.
                with patch("ray._private.node.Node.start_api_server"):
                    ray.init(self.options.ray or "local", logging_level=logging.ERROR, log_to_driver=False)
            except (OSError, ValueError) as error:
                raise Misconfigured(f"No Ray cluster answers at {self.options.ray}: {error}") from None
            self.connected_here = True
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        count, gpus = self.options.replicas or 1, int(self.weights.device.startswith("cuda"))
        nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        room = {id: has.get("GPU" if gpus else "CPU", 0) for id, has in nodes.items()}
        if gpus:
            self.claim_gpus(count, sum(room.values()), ray.available_resources().get("GPU", 0))
        places = spread(count, room)
        for node in places:
            threads = max(1, int(nodes[node].get("CPU", 1) // places.count(node)))
            actor = ray.remote(Replica).options(
                num_cpus=0,  # none is reserved, so that a second model's replicas can always be placed
                num_gpus=gpus,
                scheduling_strategy="SPREAD" if gpus else NodeAffinitySchedulingStrategy(node, soft=False),
                runtime_env={"env_vars": {"OMP_NUM_THREADS": str(threads)}},
            )
            self.actors.append(actor.remote(self.weights, self.options.cache_mb))
        self.started = True

    def claim_gpus(self, count: int, in_all: float, idle: float) -> None:
        """Raises unless there is a GPU for each replica. Ray would let one without a GPU wait for ever."""
        free = min(idle, in_all - sum(len(other.actors) for other in HOLDING_GPUS))
        if count > free:
            raise Misconfigured(
                f"Each replica of each local model needs a GPU of its own. {self.weights.source} needs {count}, "
                f"and {free:g} of the cluster's {in_all:g} are free; lower --replicas."
            )
        HOLDING_GPUS.add(self)

    async def reply(self, request: Request, seed: int) -> Reply:
        if not self.started:
            self.start()
        from ray.exceptions import RayError

        if not self.actors:
            raise Stop("Every replica is lost. Check the cluster, and run the same command to go on.")
        # A puzzle stays with one replica, which has its prefix.
        family = digest(request.messages[0].text)
        if self.homes.get(family) not in self.actors:
            self.homes[family] = min(self.actors, key=list(self.homes.values()).count)
        actor = self.homes[family]
        try:
            outcome: Reply | Exception = await asyncio.wrap_future(actor.reply.remote(request, seed).future())
        except RayError as error:
            if actor in self.actors:
                self.actors.remove(actor)
                log.warning(f"A replica was lost ({type(error).__name__}); {len(self.actors)} left.")
            raise Transient("a replica was lost") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def close(self) -> None:
        HOLDING_GPUS.discard(self)
        if self.started or self.connected_here:
            import ray

            for actor in self.actors if ray.is_initialized() else []:
                ray.kill(actor)
            if self.connected_here:
                ray.shutdown()


def spread(count: int, room: dict[str, float]) -> list[str]:
    """Chooses a node for each replica by its CPUs or GPUs. Ray would put all actors that reserve nothing on one."""
    if not any(room.values()):
        raise Misconfigured("No node of the Ray cluster offers a CPU.")
    places: list[str] = []
    for _ in range(count):
        places.append(max(room, key=lambda node: room[node] / (places.count(node) + 1)))
    return places
