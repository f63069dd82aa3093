"""The variation study for any network, with the job that a receiver brings."""

from typing import Any

import numpy as np

from behavioral.engine import Engine
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus
from circuits.variation import study
from circuits.variation.result import Variation
from circuits.variation.trials import FIRST_SPIKE, Job, Trial
from wur.addresses import address_pulses
from wur.receiver import Receiver
from wur.rivals import near_words, nearest_address

_TOO_FEW_PULSES = 4
"""So many cannot wake an address receiver, if they are strong."""
_SLOWEST = 1.1
"""How much longer than designed a line is given to pass a pulse."""


def study_variation(
    network: Network | Receiver,
    job: Job | None = None,
    engine: Engine | None = None,
    **options: Any,
) -> Variation:
    """Try a network of cells on its job. A filter and a receiver bring their own.

    The options are those of `circuits.variation.study.study_variation`.
    """
    network = network.network if isinstance(network, Receiver) else network
    if job is None and "receiver" in network.metadata:
        job = receiver_job(Receiver.from_network(network))
    return study.study_variation(network, job, engine, **options)


def receiver_job(receiver: Receiver) -> Job:
    """Wake once on a clean packet, never on the packets most like it, and never at rest."""
    network, own, settle = receiver.network, receiver.pulses, receiver.description.settle

    def trial(name: str, pulses: Floats, end: float = 0.0, clock: str | None = None) -> Trial:
        stimulus = receiver.stimulus(FIRST_SPIKE, pulses) if len(pulses) else Stimulus()
        duration = FIRST_SPIKE + max(end, pulses.max(initial=0.0)) + settle
        wakes = np.full(int(pulses is own), np.nan)
        return Trial(name, stimulus, float(duration), {network.outputs[0]: wakes}, clock)

    if receiver.description.kind == "taps":
        address, stages = nearest_address(receiver), receiver.description.stages
        other = address_pulses(address, receiver.encoder.window)
        passed = other[-1 - _TOO_FEW_PULSES, 0] + _SLOWEST * own[-1, 0]
        trials = [
            trial("its packet", own, clock=stages[2][0]),
            trial(f"address {address}", other, passed),
        ]
    else:
        first_timer = next((node.name for node in network.nodes if node.cell == "timer"), None)
        trials = [
            trial("its word", own),
            *(trial(f"near word {n}", word) for n, word in enumerate(near_words(own), 1)),
            trial("lone pulse", own[:1], 2 * own[-1, 1], first_timer),
        ]
    return Job((*trials, trial("idle", own[:0], own[-1, 1])), is_strict=True)
