"""The same filter and receiver on each shipped process: power, area and whether they work.

The figures come from fastspice. `--confirm PROCESS` runs the receiver's packet in ngspice too,
which takes some minutes.
"""

import argparse

from behavioral.cells.process import Process, shipped_process_names
from behavioral.conditions import Conditions
from behavioral.engine import Engine
from behavioral.ist import design_window
from behavioral.network import Network
from behavioral.quantities import format_quantity
from behavioral.stimulus import Stimulus
from benchmarks.receiver_transistors import noise_spikes
from circuits.area import estimate_area
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine
from spikesmith.cli.output import text_table
from wur.addresses import address_pulses
from wur.design import design_receiver
from wur.receiver import Receiver
from wur.rivals import nearest_address

_SLOT, _START = 1e-3, 0.1e-3
_LISTENING = 1.0


def power(engine: Engine, network: Network, stimulus: Stimulus | None, seconds: float) -> str:
    return format_quantity((engine.run(network, stimulus, seconds).energy or 0.0) / seconds, "W")


def packet(engine: Engine, receiver: Receiver, address: int) -> str:
    pulses = address_pulses(address, _SLOT)
    run = engine.run(receiver.network, receiver.stimulus(_START, pulses), pulses.max() + 3 * _SLOT)
    times = ", ".join(format_quantity(time, "s", 4) for time in run.output_spikes)
    return f"{f'wakes at {times}' if times else 'silent'}, {format_quantity(run.energy or 0, 'J')}"


def figures(conditions: Conditions, confirm: bool) -> dict[str, str]:
    engine, window = FastspiceEngine(conditions=conditions), design_window(1e-3, 1.7e-3)
    receiver = design_receiver(address=0, slot=_SLOT)
    network, noise = receiver.network, noise_spikes(receiver, _LISTENING)
    area = estimate_area(network, conditions)
    train = Stimulus({"in": [_START + 1.3e-3 * k for k in range(100)]})
    return {
        "supply": format_quantity(conditions.supply, "V"),
        "filter, at rest": power(engine, window, None, 0.13),
        "filter, a spike every 1.3 ms": power(engine, window, train, 0.13),
        "filter, area": f"{estimate_area(window, conditions).total * 1e6:.4f} mm²",
        "receiver, at rest": power(engine, network, None, 1.0),
        "receiver, on noise": power(engine, network, noise, _LISTENING),
        "receiver, area": f"{area.total * 1e6:.4f} mm²",
        "receiver, capacitors": format_quantity(area.capacitance, "F"),
        "its own address": packet(engine, receiver, 0),
        "the nearest address": packet(engine, receiver, nearest_address(receiver)),
        "its own address, in ngspice": (
            packet(NgspiceEngine(conditions=conditions), receiver, 0) if confirm else ""
        ),
    }


def main() -> None:
    names = shipped_process_names()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--confirm", choices=names, action="append", default=[])
    confirmed = parser.parse_args().confirm
    columns = [figures(Conditions(process=Process.load(n)), n in confirmed) for n in names]
    print(text_table(["", *names], [[row, *(each[row] for each in columns)] for row in columns[0]]))
