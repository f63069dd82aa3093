"""Design a receiver for a remote control, and get its power, its yield and its SPICE deck.

    python examples/remote_control.py [OUTPUT_FOLDER [CAPTURE]]

Without a recording of your own remote, it makes one up.
"""

import sys
from pathlib import Path

import numpy as np

from behavioral.energy import estimate_energy
from behavioral.numba_engine import NumbaEngine
from behavioral.plotting import save_figure
from behavioral.quantities import format_quantity
from circuits.deck import export_deck
from circuits.variation.study import study_variation
from circuits.variation.trials import Job
from wur.captures import open_capture
from wur.channel import Channel
from wur.detect import detect
from wur.learn import learn_receiver
from wur.transmitter import transmit

out = Path(sys.argv[1] if len(sys.argv) > 1 else "out/remote_control")
recording = Path(sys.argv[2]) if len(sys.argv) > 2 else out / "remote_433.92M_250k.cu8"
if len(sys.argv) <= 2:
    bits = np.array([int(bit) for bit in "0110100011100"])
    starts = 1.3e-3 * np.arange(len(bits))
    word = np.column_stack([starts, starts + np.where(bits, 0.97e-3, 0.32e-3)])
    transmit(word, recording, channel=Channel(snr_db=32, carrier_offset=40e3), repeats=4)

engine = NumbaEngine()
capture = open_capture(recording)
receiver = learn_receiver(capture)
receiver.save(out / "receiver.json")
detection = detect(receiver, capture, engine, details=True)
save_figure(detection.plot(), out / "detection.png")
print(f"a frame of {len(receiver.pulses)} pulses woke it {len(detection.wakes)} times")

network, press, duration = receiver.network, receiver.stimulus(1e-3), 1e-3 + receiver.duration
idle = estimate_energy(engine, network, None, duration)
pressed = estimate_energy(engine, network, press, duration)
print(f"idle power: {format_quantity(idle.power, 'W')}")
print(f"energy for one frame: {format_quantity(pressed.total - idle.total, 'J')}")

# Name corners here, such as ("ss", "ff"), to run them on transistors too.
variation = study_variation(network, Job.like_nominal(press, duration), corners=(), samples=2000)
print(f"yield under mismatch: {variation.mismatch_yield}")

(out / "receiver.cir").write_text(export_deck(network, press, duration))
print(f"deck: ngspice -b -r out.raw {out / 'receiver.cir'}")
