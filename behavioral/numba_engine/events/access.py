"""The shared tables as compiled code sees them.

A function receives one record, `sim`, and finds each table through an address stored in it.
"""

import numpy as np
from numba import types

from behavioral.jit.native import FLOATS, at_address, caller_of, in_table, record_at
from behavioral.numba_engine.events import tables

MODEL_SIGNATURE = types.float64(
    types.int64, FLOATS, FLOATS, types.float64, types.float64, types.int64
)
"""(op, row, work, elapsed, weight, free) -> seconds to the next crossing.

A negative result asks for a REVISIT after that long, and NaN reports a state that diverged.
"""

call = caller_of(MODEL_SIGNATURE)
integration_at = record_at(tables.INTEGRATION)
simulation_at = at_address(tables.SIMULATION)
entry_at = at_address(tables.ENTRY)

node_of = in_table("nodes", tables.NODE)
bundle_of = in_table("bundles", tables.BUNDLE)
axon_of = in_table("axons", tables.AXON)
level_of = in_table("levels", tables.LEVEL)
net_of = in_table("nets", tables.NET)
feed_of = in_table("feeds", tables.FEED)
spike_of = in_table("log", tables.SPIKE)
probe_of = in_table("probes", tables.PROBE)
patch_of = in_table("patches", tables.PATCH)
links_from = in_table("links", np.int64)
values_from = in_table("values", np.float64)
