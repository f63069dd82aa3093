"""The memory that Python and the kernel share: record types and codes.

A field ``first_x``/``end_x`` pair is a range, either of the table ``x`` or of `links`, the one
array that holds every list of indices.
"""

import numpy as np

# The codes are NumPy integers because Numba compiles a function again for each plain int.
# What a model's function is asked to do, after advancing its state by the elapsed time:
INITIALISE, ADVANCE, PREDICT, REVISIT, FIRE, OBSERVE = np.arange(6)
RELEASE, RESTART, SLOPES, MARGIN, SCALES, ROUGHNESS = np.arange(6, 12)
OFFER, LINEARISE, STIFF_STEP, CROSSED, INTERPOLATE, FIRST_PORT = np.arange(12, 18)
# Why the kernel returned:
DONE, PAUSED, FULL, RUNAWAY, STUCK, DIVERGED, BAD_TIMING, FLOODED = np.arange(8)
# What a feed carries:
SPIKES, CURRENT, NOISE, SCALED_NOISE = np.arange(4)
# A key in the queue is one of these plus an index:
EMISSION, DELIVERY, FEEDING = np.arange(3) << 40
INDEX_MASK = (1 << 40) - 1

AXONS_PER_BUNDLE = 62


def record(integers: str, floats: str = "") -> np.dtype:
    """A record type with these fields."""
    fields = [(name, "i8") for name in integers.split()] + [(n, "f8") for n in floats.split()]
    return np.dtype(fields)


NODE = record(
    # `row`, `timing`, `work` and `drive` are positions in `values`. A node that `pulls` has no
    # dynamics, so it reads its inputs only when a spike arrives.
    "function row size states inputs timing work pulls kept drive "
    "first_input first_bundle end_bundle first_level end_level first_guarded end_guarded "
    "free next_op place changed count repeats feed "
    # A member names its system. While a system is `opened`, its state lies in its members' rows.
    # Its `copy` in `scratch` shows it at the time `seen_at`.
    "system opened copy first_member end_member",
    "last free_at fired_at constant seen_at",
)
"""A node, a synapse with state, a system of wired nodes, or a network input."""

BUNDLE = record("first_axon end_axon awake", "delay")
"""Axons that share a source and a delay. Bit k of `awake` is clear while axon k is a no-op."""

AXON = record("target op synapse guard bundle bit", "weight")
"""`guard` is a net: while it is 0, a spike on this axon can have no further effect."""

LEVEL = record("slot first_net end_net", "value")
"""An output of a node, or its stimulus current, as its readers see it."""

NET = record("first_term end_term first_listener end_listener first_guarded end_guarded", "value")
"""A sum of levels, shared by all the inputs that are wired alike."""

FEED = record(
    "kind target times samples length stream cursor next", "start interval decay gain level"
)
"""One train of stimulus events. `times` and `samples` are addresses."""

ENTRY = record("key", "time")
SPIKE = record("member node", "time")
PROBE = record("node slot")
PATCH = record("address column")
"""Where a batch writes each member's value, and the address of the column it reads."""

INTEGRATION = record(
    "",
    "function tolerance order linear watched featured coupled "
    "proposed taken planned still exponential patience steps age jolts least",
)
"""The head of the work area of a node that has no closed form."""
HEAD_SIZE = INTEGRATION.itemsize // 8
# The vectors that follow it. STAGES is seven long, and three matrices follow it.
SMALL, MEMORY, PEAK, SCALE, BALANCE, START, PLANNED, ERROR, SPARE, STAGES = np.arange(10)
JACOBIAN = STAGES + 7


def integration_size(order: int) -> int:
    """The floats in that work area."""
    return int(HEAD_SIZE + JACOBIAN * order + 3 * order * order)


TABLES = (
    "nodes bundles axons levels nets links values scratch feeds feed_ranges queue agenda changed "
    "selected log probes sample_times patches stimulus_index seeds noise_scales "
    "counts traces finals outcomes "
)

SIMULATION = record(
    TABLES + "node_count system_count reported_count bundle_count net_count state_count "
    "queue_size queue_limit agenda_size changed_count selected_count log_size log_limit "
    "probe_count sample_count next_sample patch_count "
    "member end_member stage first_feed end_feed seed spikes max_spikes status culprit budget",
    "now until noise_scale",
)
"""The address of every table, and the kernel's scalars."""

# Stages of a member:
UNBORN, RESUMING, RUNNING = np.arange(3)
