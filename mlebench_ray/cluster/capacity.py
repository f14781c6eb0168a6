"""The nodes that a cluster has or can launch, and what fits on them."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psutil
import ray
import yaml
from ray.actor import ActorHandle

from mlebench_ray.errors import MlebenchError
from mlebench_ray.plan.configuration import Resources
from mlebench_ray.text import last_line
from mlebench_ray.units import format_size

HEAD = "node:__internal_head__"
MARKET_LABEL = "ray.io/market-type"
NODE_LABEL = "ray.io/node-id"
# For autoscalers whose configuration we cannot read, such as KubeRay's: `available_node_types` as YAML.
NODE_TYPES_VARIABLE = "MLEBENCH_RAY_NODE_TYPES"
MEMORY_HEADROOM = 0.95
PROBE_TIMEOUT_S = 180

Result = TypeVar("Result")


@dataclass(frozen=True)
class Node:
    """A live node, or `count` launchable ones of a type. A type's resources may be partly unknown."""

    name: str
    resources: Mapping[str, float]
    labels: Mapping[str, str] = field(default_factory=dict)
    count: int = 1
    host: str = ""

    @property
    def is_spot(self) -> bool:
        return self.labels.get(MARKET_LABEL) == "spot"

    @property
    def is_unknown(self) -> bool:
        return not self.host and "CPU" not in self.resources

    def room_for(self, wanted: Resources) -> int:
        """How many such slots one empty node holds."""
        if self.is_unknown:
            return 1
        gpus = self.resources.get("GPU", 0)
        rooms = [self.resources.get("CPU", 0) / wanted.cpus]
        if wanted.gpus:
            rooms.append(gpus / wanted.gpus if wanted.gpus >= 1 else gpus * _whole(1 / wanted.gpus))
        if wanted.memory and "memory" in self.resources:
            rooms.append(self.resources["memory"] / wanted.memory)
        return _whole(min(rooms))

    def __str__(self) -> str:
        memory = f", {format_size(self.resources['memory'])}" if "memory" in self.resources else ""
        return f"{self.resources.get('CPU', 0):g} CPU, {self.resources.get('GPU', 0):g} GPU{memory}"


@dataclass(frozen=True)
class Capacity:
    live: list[Node]
    launchable: list[Node]
    provider: str | None = None  # of the autoscaler

    def fitting(self, wanted: Resources) -> list[Node]:
        return [node for node in [*self.live, *self.launchable] if node.room_for(wanted)]

    def slots_for(self, wanted: Resources) -> int:
        """How many to ask for at most. It may be more than fit, since a live node also counts in its type."""
        live, launchable = (_without_gpus(nodes, wanted) for nodes in (self.live, self.launchable))
        if wanted.gpus or not launchable or any(node.is_unknown for node in launchable):
            return _room(self.fitting(wanted), wanted)
        # For one slot more than these nodes hold, the autoscaler would launch a GPU node.
        head = [node for node in live if HEAD in node.resources]
        return max(_room(live, wanted), _room(head + launchable, wanted))

    def offers(self, resource: str) -> bool:
        return any(node.resources.get(resource) for node in [*self.live, *self.launchable])

    def require(self, wanted: Resources) -> None:
        """Ray would let such a request wait for ever."""
        if not self.fitting(wanted):
            shapes = sorted({str(node) for node in [*self.live, *self.launchable]})
            raise MlebenchError(
                f"No node, present or launchable, has {wanted} (there is: {'; '.join(shapes)}); "
                "lower --cpus, --gpus or --memory, or add a larger node."
            )

    def default_memory(self, wanted: Resources) -> int | None:
        """The CPUs' share of the poorest node that fits, so that every attempt gets the same."""
        known = [node.resources for node in self.fitting(wanted) if not node.is_unknown]
        shares = [node["memory"] / node["CPU"] for node in known if "memory" in node]
        return int(min(shares) * wanted.cpus * MEMORY_HEADROOM) if shares else None


def live_nodes() -> list[Node]:
    return [
        Node(node["NodeID"], node["Resources"], node.get("Labels", {}), host=node["NodeManagerHostname"])
        for node in ray.nodes()
        if node["Alive"]
    ]


def node_of(actor: ActorHandle) -> str | None:
    """Where Ray put an actor, even a dead one. Its public state API would need the dashboard."""
    return ray._private.state.actors(actor._actor_id.hex()).get("Address", {}).get("NodeID")


def read_capacity(is_embedded: bool = False) -> Capacity:
    live = live_nodes()
    if is_embedded:
        return Capacity(live, [])
    head = next(node for node in live if HEAD in node.resources)
    gcs_port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    config = on_node(head, _autoscaler_config, gcs_port)
    return Capacity(live, launchable_nodes(config, len(live) - 1), config.get("provider", {}).get("type"))


def on_node(node: Node, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` there, however busy the node is."""
    return _answer(node, _call(node, function, arguments))


def on_live_nodes(
    nodes: list[Node], function: Callable[..., Result], *arguments: Any
) -> Iterator[tuple[Node, Result]]:
    """The same on each node. One that is lost meanwhile, as spot nodes are, is left out."""
    for node, call in [(node, _call(node, function, arguments)) for node in nodes]:
        try:
            yield node, _answer(node, call)
        except MlebenchError:
            if any(each.name == node.name for each in live_nodes()):
                raise


def _call(node: Node, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return ray.remote(function).options(num_cpus=0, label_selector={NODE_LABEL: node.name}).remote(*arguments)


def _answer(node: Node, call: Any) -> Any:
    try:
        return ray.get(call, timeout=PROBE_TIMEOUT_S)
    except ray.exceptions.RayError as error:
        cause = last_line(error)
        raise MlebenchError(
            f"The node {node.host} did not answer ({cause}); "
            "check that it is up and has this mlebench-ray installed."
        ) from error


def launchable_nodes(config: Mapping[str, Any], live_workers: int) -> list[Node]:
    most = config.get("max_workers", 1 << 30)
    nodes = []
    for name, declared in config.get("available_node_types", {}).items():
        count = min(most, declared.get("max_workers", 0 if name == config.get("head_node_type") else most))
        node = Node(name, declared.get("resources") or {}, declared.get("labels") or {}, count)
        # Machines of the `local` provider declare nothing; once all have joined, nothing is unknown.
        if count > (live_workers if node.is_unknown else 0):
            nodes.append(node)
    return nodes


def _autoscaler_config(gcs_port: str) -> dict[str, Any]:
    """On the head. Ray has no call that lists the node types, so read its autoscaler's file."""
    if declared := os.environ.get(NODE_TYPES_VARIABLE):
        return {"provider": {"type": "declared"}, "available_node_types": yaml.safe_load(declared)}
    for process in psutil.process_iter(["cmdline"]):
        flags = dict(word.split("=", 1) for word in process.info["cmdline"] or [] if "=" in word)
        if "--autoscaling-config" in flags and flags.get("--gcs-address", "").endswith(f":{gcs_port}"):
            with contextlib.suppress(OSError, psutil.Error):
                path = Path(process.cwd(), Path(flags["--autoscaling-config"]).expanduser())
                config = yaml.safe_load(path.read_text())
                return {key: config[key] for key in _CONFIG_KEYS if key in config} | {
                    "provider": {"type": config["provider"]["type"]}
                }
    return {}


_CONFIG_KEYS = ("available_node_types", "head_node_type", "max_workers")


def _without_gpus(nodes: list[Node], wanted: Resources) -> list[Node]:
    return [node for node in nodes if not node.resources.get("GPU") and node.room_for(wanted)]


def _room(nodes: list[Node], wanted: Resources) -> int:
    return sum(node.room_for(wanted) * node.count for node in nodes)


def _whole(ratio: float) -> int:
    return math.floor(ratio + 1e-9)
