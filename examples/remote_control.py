"""Design a receiver for a remote control, and get its power, its yield and its SPICE deck.

    python examples/remote_control.py [OUTPUT_FOLDER [CAPTURE]]

Without a recording of your own remote, it makes one up.
"""

import sys
from pathlib import Path

import numpy as np

import spikesmith as ss
from behavioral.quantities import format_quantity

out = Path(sys.argv[1] if len(sys.argv) > 1 else "out/remote_control")
recording = Path(sys.argv[2]) if len(sys.argv) > 2 else out / "remote_433.92M_250k.cu8"
if len(sys.argv) <= 2:
    bits = np.array([int(bit) for bit in "0110100011100"])
    starts = 1.3e-3 * np.arange(len(bits))
    word = np.column_stack([starts, starts + np.where(bits, 0.97e-3, 0.32e-3)])
    ss.transmit(word, recording, channel=ss.Channel(snr_db=32, carrier_offset=40e3), repeats=4)

engine = ss.make_engine("numba")
capture = ss.open_capture(recording)
receiver = ss.learn_receiver(capture)
receiver.save(out / "receiver.json")
detection = ss.detect(receiver, capture, engine, details=True)
ss.save_figure(detection.plot(), out / "detection.png")
print(f"a frame of {len(receiver.pulses)} pulses woke it {len(detection.wakes)} times")

network, press, duration = receiver.network, receiver.stimulus(1e-3), 1e-3 + receiver.duration
idle = ss.estimate_energy(engine, network, None, duration)
pressed = ss.estimate_energy(engine, network, press, duration)
print(f"idle power: {format_quantity(idle.power, 'W')}")
print(f"energy for one frame: {format_quantity(pressed.total - idle.total, 'J')}")

# Name corners here, such as ("ss", "ff"), to run them on transistors too.
variation = ss.study_variation(
    network, ss.Job.like_nominal(press, duration), corners=(), samples=2000
)
print(f"yield under mismatch: {variation.mismatch_yield}")

(out / "receiver.cir").write_text(ss.export_deck(network, press, duration))
print(f"deck: ngspice -b -r out.raw {out / 'receiver.cir'}")
