"""Cutting a flat circuit into blocks that meet only at gates and weak capacitors."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from circuits.netlist.device import Device

_STRONG_COUPLING = 0.02
"""A capacitor's square, over the product of its two nets' capacitances."""
_PIN_FARADS = 0.3e-15
_MOST_STAGES = 12


@dataclass
class Block:
    """Nets that are solved together, and the numbers of the devices that are evaluated for them."""

    nets: list[str] = field(default_factory=list)
    devices: list[int] = field(default_factory=list)


class Groups:
    """Disjoint sets of nets."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def __getitem__(self, net: str) -> str:
        while (parent := self._parents.get(net, net)) != net:
            self._parents[net] = net = self._parents.get(parent, parent)
        return net

    def join(self, kept: str, other: str) -> None:
        self._parents[self[other]] = self[kept]


def find_blocks(devices: Sequence[Device], given: Collection[str]) -> list[Block]:
    """Blocks in the order of the signal. Sources set the nets that are `given`."""
    ends = [[net for net in _ends(device) if net not in given] for device in devices]
    farads: dict[str, float] = defaultdict(float)
    for device in devices:
        for net in device.nodes:
            farads[net] += max(_farads(device), _PIN_FARADS)
    groups = Groups()
    for device, nets in zip(devices, ends, strict=True):
        if len(nets) == 2 and (
            device.kind != "c"
            or _farads(device) ** 2 > _STRONG_COUPLING * farads[nets[0]] * farads[nets[1]]
        ):
            groups.join(*nets)
    _join_stages(groups, devices, ends)

    blocks: dict[str, Block] = defaultdict(Block)
    for net in farads:
        if net not in given:
            blocks[groups[net]].nets.append(net)
    reads: dict[str, dict[str, None]] = defaultdict(dict)
    for number, (device, nets) in enumerate(zip(devices, ends, strict=True)):
        free = [net for net in device.nodes if net not in given]
        # A capacitor between blocks goes to the one that it moves more.
        home = groups[min(nets or free, key=farads.__getitem__, default="0")]
        blocks[home].devices.append(number)
        reads[home] |= dict.fromkeys(groups[net] for net in free)
    return [blocks[name] for name in _drivers_first(list(blocks), reads)]


def _join_stages(groups: Groups, devices: Sequence[Device], ends: Sequence[list[str]]) -> None:
    """The stages of one cell switch together and feed back, so they share a matrix."""
    claims: dict[str, Counter[str]] = defaultdict(Counter)
    for device, nets in zip(devices, ends, strict=True):
        for net in nets:
            claims[net][device.path[0]] += 1
    # A stage that spans cells, such as a membrane, belongs where its most shared net does.
    by_sharing = sorted(claims, key=lambda net: len(claims[net]))
    homes = {groups[net]: claims[net].most_common(1)[0][0] for net in by_sharing}
    links = [
        (groups[device.nodes[1]], groups[nets[0]])
        for device, nets in zip(devices, ends, strict=True)
        if device.kind == "m" and nets
    ]
    known, stages = set(links), dict.fromkeys(homes, 1)
    for gate, channel in sorted(links, key=lambda link: link[::-1] not in known):
        one, other = groups[gate], groups[channel]
        if (
            one != other
            and homes.get(gate) == homes[channel]
            and stages[one] + stages[other] <= _MOST_STAGES
        ):
            groups.join(one, other)
            stages[one] += stages[other]


def _drivers_first(names: list[str], reads: dict[str, dict[str, None]]) -> Iterable[str]:
    seen: set[str] = set()
    path = [("", iter(names))]
    while path:
        driver = next((name for name in path[-1][1] if name not in seen), None)
        if driver is not None:
            seen.add(driver)
            path.append((driver, iter(reads[driver])))
        elif finished := path.pop()[0]:
            yield finished


def _ends(device: Device) -> Sequence[str]:
    """The terminals between which its current flows."""
    return device.nodes[:3:2] if device.kind in "mi" else device.nodes


def _farads(device: Device) -> float:
    return (device.value or 0.0) * device.parameters.get("m", 1.0) if device.kind == "c" else 0.0
