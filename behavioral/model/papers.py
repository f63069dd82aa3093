"""The leaky integrate-and-fire neuron, and its variant with a saturating synapse."""

from behavioral.model.definition import Model

_MEMBRANE = """
i_in : amp
c_m : farad (constant)
g_l : siemens (constant)
v_rest : volt (constant)
v_th : volt (constant)
t_ref : second (constant)
"""
# The SLIF paper's values, for the membrane area that gives its favourite interval of 3 ms.
_MEMBRANE_DEFAULTS = {"c_m": 3.142e-12, "g_l": 184.5e-12, "v_rest": -0.065, "t_ref": 0.0}

LIF = Model(
    name="lif",
    equations="""
dv/dt = (g_l*(v_rest - v) + i_in)/c_m : volt (unless refractory)
slope = (g_l*(v_rest - v) + i_in)/c_m : volt/second
needed = clip((v_th - v)/clip(slope, 1e-30*volt/second, inf*volt/second), 0*second, inf*second) \
: second
lost = clip(needed*g_l/c_m, 1e-300, 1) : 1
charge : coulomb (constant)"""
    + _MEMBRANE,
    inputs=("i_in",),
    current_input="i_in",
    on_spike={"syn": "v += w*charge/c_m"},
    threshold="v >= v_th",
    reset="v = v_rest",
    refractory="t_ref",
    initial={"v": "v_rest"},
    defaults=_MEMBRANE_DEFAULTS | {"v_th": -0.062, "charge": 6.5e-15},
    # Written so that g_l may be 0.
    advance={"v": "v + slope*elapsed*exprel(-elapsed*g_l/c_m)"},
    next_crossing="needed*(-log1p(-lost)/lost)",
)

SLIF = Model(
    name="slif",
    equations="""
dv/dt = (g_l*(v_rest - v) + g_s*(e_s - v) + i_in)/c_m : volt (unless refractory)
dg_s/dt = -g_s/tau_s : siemens
tau_s : second (constant)
g_max : siemens (constant)
e_s : volt (constant)"""
    + _MEMBRANE,
    inputs=("i_in",),
    current_input="i_in",
    on_spike={"syn": "g_s = clip(g_s + w*g_max, 0*siemens, g_max)"},
    threshold="v >= v_th",
    reset="v = v_rest",
    refractory="t_ref",
    initial={"v": "v_rest"},
    defaults=_MEMBRANE_DEFAULTS | {"v_th": -0.062, "tau_s": 1e-3, "g_max": 100e-12, "e_s": 0.0},
)

PAPER_MODELS = {model.name: model for model in (LIF, SLIF)}
