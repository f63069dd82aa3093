"""The records that describe a system to its compiled function.

A system's *row* is the vector of all its members' ODE variables. The float before it holds the
address of its PLAN, and after it come the integrator's work area, the members' own rows and the
areas that the plan names. Every place counts from the system's row, so a copy works as well.

The *unknowns* are, member by member, the ODE variables and then the moving inputs.
"""

from behavioral.numba_engine.events.tables import record

PLAN = record(
    # The addresses of tables:
    "members passes links unknowns entries pivots others updates "
    "member_count pass_count unknown_count entry_count cell_count "
    # The places of areas:
    "memo hull margins jacobian cells solution"
)
MEMBER = record(
    "function row freedom slopes first_ode odes first_unknown end_unknown watched rough"
)
PASS = record("member first_link end_link")
"""A member works out its offers, and then these links carry them."""
LINK = record("offer input is_first")
UNKNOWN = record("place ode first_entry end_entry", "nudge")
"""`ode` is its place in the system's row, or -1 for an input. `nudge` is an input's least one."""
ENTRY = record("place cell")
"""A slope or an offer that depends on an unknown, and where that derivative goes in the matrix."""
PIVOT = record("unknown cell first_upper end_upper")
"""The cells of its column follow the pivot's own, and then those of its row."""

MEMO = record("", "fastest reuses fresh")
"""The fastest rate, the steps since it was found, and whether the Jacobian is this step's."""
HULL = ("start", "early", "scale", "late")
"""What the hull holds for each unknown, and the margins for each member, but for the scale."""
