"""The XOR paper's neurons and synapse. A static synapse is an axon with no synapse model."""

from behavioral.model import Model

_COMMON = """
di_syn/dt = -i_syn/tau_syn : amp
i_in : amp
i_e : amp (constant)
c_m : farad (constant)
tau_syn : second (constant)
v_start : volt (constant)
v_reset : volt (constant)
v_th : volt (constant)
t_ref : second (constant)
"""
_DEFAULTS = {
    "i_e": 0.0,
    "c_m": 10e-12,
    "tau_syn": 1e-3,
    "v_start": 0.0,
    "v_reset": 0.016,
    "v_th": 0.020,
    "t_ref": 2e-3,
}


def _two_decays(first: str, second: str, time: str) -> str:
    """The convolution of two decays, in a form that holds for equal time constants too."""
    slower = f"clip(exp(-{time}/{first}), exp(-{time}/{second}), inf)"
    return f"{time}*{slower}*exprel(-{time}*abs(1/{first} - 1/{second}))"


def _neuron(name: str, membrane: str, advance: str, defaults: dict[str, float]) -> Model:
    return Model(
        name=name,
        equations=membrane + _COMMON,
        inputs=("i_in",),
        current_input="i_in",
        on_spike={"syn": "i_syn += w*pA"},
        threshold="v >= v_th",
        reset="v = v_reset",
        refractory="t_ref",
        initial={"v": "v_start"},
        defaults=_DEFAULTS | defaults,
        advance={"v": advance, "i_syn": "i_syn*exp(-elapsed/tau_syn)"},
    )


EXPONENTIAL_LIF = _neuron(
    "exponential_lif",
    """dv/dt = (e_l - v)/tau_m + (i_syn + i_e + i_in)/c_m : volt (unless refractory)
e_l : volt (constant)
tau_m : second (constant)""",
    "v + ((v - e_l - (i_e + i_in)*tau_m/c_m)*expm1(-elapsed/tau_m)"
    f" + i_syn/c_m*{_two_decays('tau_m', 'tau_syn', 'elapsed')})",
    {"e_l": 0.0, "tau_m": 10e-3},
)
"""NEST's ``iaf_psc_exp`` with one synaptic time constant. Weights are in pA."""

NON_LEAKY = _neuron(
    "non_leaky",
    "dv/dt = (i_syn + i_e + i_in)/c_m : volt (unless refractory)",
    "v + ((i_e + i_in)*elapsed - i_syn*tau_syn*expm1(-elapsed/tau_syn))/c_m",
    {},
)
"""The same neuron without its leak."""

_AGE = "(elapsed - wait)"
TSODYKS = Model(
    name="tsodyks",
    equations="""
dactive/dt = -active/tau_psc : 1
dinactive/dt = active/tau_psc - inactive/tau_rec : 1
duse/dt = -use/tau_fac : 1
wait : second
use_step : 1 (constant)
tau_psc : second (constant)
tau_rec : second (constant)
tau_fac : second (constant)
active_start : 1 (constant)
inactive_start : 1 (constant)
use_start : 1 (constant)
start : second (constant)
""",
    on_spike={
        "pre": """use += use_step*(1 - use)
released = use*(1 - active - inactive)
active += released
w *= released
wait = 0*second"""
    },
    initial={
        "active": "active_start",
        "inactive": "inactive_start",
        "use": "use_start",
        "wait": "start",
    },
    defaults={
        "use_step": 0.5,
        "tau_psc": 1e-3,
        "tau_rec": 10e-3,
        "tau_fac": 1e-3,
        "active_start": 0.0,
        "inactive_start": 0.0,
        "use_start": 0.0,
        "start": 0.0,
    },
    advance={
        "active": f"active*exp(-{_AGE}/tau_psc)",
        "inactive": f"inactive*exp(-{_AGE}/tau_rec)"
        f" + active/tau_psc*{_two_decays('tau_psc', 'tau_rec', _AGE)}",
        "use": f"use*exp(-{_AGE}/tau_fac)",
    },
)
"""NEST's ``tsodyks_synapse``: its y, z, u and U are active, inactive, use and use_step.

The starting state holds at the time `start`. NEST's synapse sits before the axon's delay and
ours behind it, so `start` equal to the delay makes them the same.
"""
