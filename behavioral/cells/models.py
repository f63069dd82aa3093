"""The physics-shaped models that stand for the cells. A calibration gives their parameters.

Energy parameters follow one convention: ``p_static`` flows always, ``e_<port>`` is spent for each
spike or level pulse that reaches a port, and ``e_spike`` for each threshold crossing.
"""

from dataclasses import replace

from behavioral.cells.neuron_model import NEURON, SWING, V_CHANNEL
from behavioral.model import Model

EDGE_TIME = 60e-6
"""The last stretch of a timer, over which its comparator's slow edge costs `e_edge`."""
CUT_SHORT_ENERGY = (
    "high*(e_refill*clip(ramp/v_end, 0, 1)"
    f" + e_edge*clip(1 - (v_end - ramp)/(slope*{EDGE_TIME}*second), 0, 1))"
)
"""What a restart finds spent of `e_spike`: on that edge, and on the ramp's junctions, which the
supply fills again as the ramp is emptied."""
_ELECTRON = "1.602e-19*coulomb"
_STATIC = "p_static : watt (constant)\n"
_SPIKING = _STATIC + "e_spike : joule (constant)\n"
_NOISY = "noise : 1 (constant)\nk_t : joule (constant)\n"

# `ramp` is the charge delivered, as a voltage. The capacitor follows it once the spike lets go,
# after `t_hold`, and up to `v_knee`, where the comparator takes the current over. From rest, the
# source's channels add their charge to the ramp. A restart finds them emptied, and so has a `lag`.
# They fill again soon after the end.
_START = """unfilled = exp(-clip(rested/(1.3*t_settle), 0, 7)**2); rested = 0*second
    unsettled = exp(-clip((ramp/slope + t_hold + lag)/t_settle, 0, 50))
    lag = high*(t_restart - (t_restart - lag)*unsettled) + (1 - high)*t_restart*unfilled
    ramp = noise*jitter*randn() - slope*(t_hold + lag); high = 1"""
_RAMP = Model(
    name="timer",
    equations=f"""
        dramp/dt = high*slope : volt
        drested/dt = 1 - high : second
        high : 1
        lag : second
        slope = i_ramp/c_ramp : volt/second
        v_end = slope*(duration - t_hold) : volt
        bent = ramp - u_knee*log1p(exp((ramp - v_knee)/u_knee)) : volt
        x = high*clip(bent, 0*volt, v_dd) + (1 - high)*v_dd : volt
        jitter = sqrt({_ELECTRON}*i_ramp*duration + k_t*c_ramp)/c_ramp : volt
        i_ramp : amp (constant)
        c_ramp : farad (constant)
        duration : second (constant)
        t_hold : second (constant)
        t_restart : second (constant)
        t_settle : second (constant)
        v_knee : volt (constant)
        u_knee : volt (constant)
        v_dd : volt (constant)
        e_start : joule (constant)
        e_refill : joule (constant)
        e_edge : joule (constant)
        {_SPIKING}{_NOISY}""",
    on_spike={"start": _START},
    threshold="high > 0.5 and ramp >= v_end",
    reset="high = 0",
    defaults={"noise": 0.0, "e_refill": 0.0, "e_edge": 0.0, "t_restart": 0.0, "t_settle": 1e-6},
    initial={"rested": "7*t_settle"},
    advance={"ramp": "ramp + high*slope*elapsed", "rested": "rested + (1 - high)*elapsed"},
    next_crossing="clip(v_end - ramp, 0*volt, inf*volt)/slope + (1 - high)*1e9*second",
    power="high*v_dd*i_ramp",
)

DELAY = replace(_RAMP, name="delay")

# A gate sees the level change `t_level` after the spike, and later still by its own set-up time.
TIMER = replace(
    _RAMP,
    equations=_RAMP.equations + "t_level : second (constant)",
    outputs={"high": "high"},
    defaults={**_RAMP.defaults, "t_level": 0.0},
)

# Closing the switch also hands the membrane the charge that gathered behind it while it was
# open, which levels off at `packet`. A string in series hands over the share `slowness` of that
# late. Open, the switch leaks `i_off`.
EXCITATORY = replace(
    _RAMP,
    name="excitatory",
    equations=f"""{_RAMP.equations}
        dgathered/dt = (1 - high)*i_syn : coulomb
        fullness = gathered/(abs(packet) + 1e-30*coulomb) : 1
        released = packet*fullness/sqrt(sqrt(1 + fullness**4)) : coulomb
        delivered : coulomb
        i_syn : amp (constant)
        i_off : amp (constant)
        packet : coulomb (constant)
        slowness : 1 (constant)
        c_load : farad (constant)""",
    on_spike={"start": "delivered += released; gathered = 0*coulomb; " + _RAMP.on_spike["start"]},
    initial={**_RAMP.initial, "gathered": "100*abs(packet)"},
    defaults={**_RAMP.defaults, "i_off": 0.0, "slowness": 0.0},
    advance={**_RAMP.advance, "gathered": "gathered + (1 - high)*i_syn*elapsed"},
    outputs={
        "source": "high*i_syn + i_off",
        "charge": "delivered",
        "late": "slowness*delivered",
        "load": "c_load",
    },
    power="high*v_dd*(i_ramp + i_syn)",
)

# `c_load` is the mean capacitance over the membrane's swing. The part of it that is `bent` stands
# for the charges of the channel and the tail, which the shipped neuron follows by themselves.
# A string in series has `gates` times the channel that its current would need.
_SINK = """
    i_syn : amp (constant)
    u_sat : volt (constant)
    early : 1/volt (constant)
    lift : 1 (constant)
    c_load : farad (constant)
    q_channel : coulomb (constant)
    gates : 1 (constant)
"""
_SINK_DEFAULTS = {"gates": 1.0, "early": 0.0, "lift": 0.0, "q_channel": 0.0}
_MIRROR = {
    "load": "c_load",
    "bent": f"q_channel/({SWING + V_CHANNEL:g}*volt)",
    "channel": "q_channel",
    "mirrors": "i_syn*gates",
    "slope": "i_syn*gates*early",
    "lift": "lift",
}

# While the switch is open, the node between it and the mirror, the tail, fills from the membrane.
INHIBITORY = replace(
    _RAMP,
    name="inhibitory",
    equations=f"""{_RAMP.equations}{_SINK}
        q_tail : coulomb (constant)
        i_off : amp (constant)
        u_off : volt (constant)""",
    defaults={**_RAMP.defaults, **_SINK_DEFAULTS, "q_tail": 0.0, "i_off": 0.0, "u_off": 0.03},
    outputs={
        "sink": "high*i_syn + (1 - high)*i_off",
        "conductance": "high*i_syn/u_sat + (1 - high)*i_off/u_off",
        "tail": "(1 - high)*q_tail",
        **_MIRROR,
        # After a millisecond, a tail is 83% full.
        "bent": f"{_MIRROR['bent']} + 0.83*q_tail/({SWING}*volt)",
    },
)

# A spike is too short to refill the channels of a string in series, which saves `q_kept`.
LEAK = Model(
    name="leak",
    equations=f"{_SINK}{_STATIC}q_kept : coulomb (constant)",
    defaults={**_SINK_DEFAULTS, "q_kept": 0.0},
    outputs={"sink": "i_syn", "conductance": "i_syn/u_sat", "kept": "q_kept", **_MIRROR},
)

DRIVE = Model(
    name="drive",
    equations="i_syn : amp (constant)\nc_load : farad (constant)\n" + _STATIC,
    outputs={"source": "i_syn", "load": "c_load"},
)

BUFFER = Model(
    name="buffer",
    equations="fired : 1\nt_latency : second (constant)\ne_start : joule (constant)\n" + _SPIKING,
    on_spike={"start": "fired = 1"},
    threshold="fired > 0.5",
    reset="fired = 0",
    latency="t_latency",
)

GATE = replace(
    BUFFER,
    name="gate",
    equations=f"""
        fired : 1
        allow_high : 1
        veto_high : 1
        t_latency : second (constant)
        t_allow : second (constant)
        t_veto : second (constant)
        e_probe : joule (constant)
        e_allow : joule (constant)
        e_veto : joule (constant)
        {_SPIKING}""",
    inputs=("allow_high", "veto_high"),
    on_spike={"probe": "fired = int(allow_high > 0.5 and veto_high < 0.5)"},
    defaults={"t_allow": 0.0, "t_veto": 0.0},
)

# What one unit of a source and of a sink carry.
BIAS = Model(
    name="bias",
    equations=f"{_STATIC}i_source : amp (constant)\ni_sink : amp (constant)",
    defaults={"i_source": 0.0, "i_sink": 0.0},
)

CELL_MODELS = {
    model.name: model
    for model in (TIMER, DELAY, EXCITATORY, INHIBITORY, LEAK, DRIVE, BUFFER, GATE, NEURON, BIAS)
}
