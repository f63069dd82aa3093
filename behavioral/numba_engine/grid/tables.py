"""The memory layout that the stepping kernel and the code that fills it agree on.

A block simulates up to TILE members of a batch, its *lanes*. The nodes of one model, times the
lanes, are cut into tiles of TILE elements, and a tile stores each variable as one row. Rows
thus lie at constant distances, which lets the compiler turn a loop over a tile into vector code.
"""

import numpy as np

TILE = 64

# A block's memory starts with a header. SUBSTEPS counts those of one call of the kernel.
DT, INTEGRATOR, SUBSTEPS, SYSTEM_STEPPER, SYSTEM_TABLES = range(5)
# Whether anything may have written to the nodes since the last step, or will read them after this.
WRITTEN, READ = 5, 6
HEADER = 8  # The rest keeps the rows on cache lines.

# Offsets of the rows that every node has. Its model's rows follow, ODE variables first.
(
    KEY,  # of the stream that randn() draws from
    DRAWS,
    COUNT,
    REFRACTORY_STEPS,
    LATENCY_STEPS,
    SHARED_CURRENT,
    OWN_CURRENT,
    BATCH_CURRENT,
    STIMULUS,  # the sum of those three
    QUIET_INPUT,  # the current input before noise
    HELD_UNTIL,  # the last refractory step
    NODE_VARIABLES,
) = range(0, 12 * TILE, TILE)

# A synapse is touched one lane at a time, so its values lie side by side.
# Its key and its count of draws come first, as a node's do.
WEIGHT, DELAY_STEPS, LAST_STEP, SYNAPSE_VARIABLES = range(2, 6)

# The rows of a tile of noise.
NOISE_KEY, NOISE_GAIN, NOISE_VALUE, NOISE_SPARE, NOISE_TILE_SIZE = range(0, 5 * TILE, TILE)


def _record(integers: str, floats: str = "") -> np.dtype:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


# An `at` is the address of lane 0; `first_x` and `end_x` delimit entries of the table x.
TILES = _record("at model first_node ode_count alike")  # alike: its elements share all parameters
NODES = _record(
    "at model tile bit kept has_levels inputs input_count current "
    "first_axon end_axon first_link end_link first_reader end_reader"
)
AXONS = _record("at width target port synapse")
LINKS = _record("level input")
# A spike on an input's axons, or else a new current, for the lanes from `first_lane`.
EVENTS = _record("step first_lane end_lane first_axon end_axon node row", "current")
NOISES = _record("at end draw normal_count", "start interval decay")
TAPS = _record("value node base multiplies")
CURSOR = _record("step event sample spike_count free free_count")
SPIKES = _record("step node lane")
# Spikes in flight: linked lists, one for each step modulo RING_SIZE.
QUEUE = _record("next step item")
RING = _record("first last")
RING_SIZE = 1024

# Systems of wired nodes. A copy is one lane's, and its state as last shown follows `pace`.
SYSTEMS = _record("copies members count")
SYSTEM_COPY = _record("row order pace lane first_member end_member shows_inputs restless")
# `row`, `moving` and `freedom` lie in the system's memory, and the other places in the node's tile.
SYSTEM_MEMBER = _record(
    "at row odes states inputs parameters constants totals moving moving_count freedom "
    "crossed_at failed_at"
)
# The planned step and how much of it has passed; the last step in which it was disturbed, and the
# last before a member's refractory time ends; and whether the tiles lag behind it.
PACE = _record("", "wait into changed since held_until lags")
