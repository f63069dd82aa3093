"""The physics-shaped models that stand for the cells. A calibration gives their parameters.

Energy parameters follow one convention: ``p_static`` flows always, ``e_<port>`` is spent for each
spike or level pulse that reaches a port, and ``e_spike`` for each threshold crossing.
"""

from dataclasses import replace

from behavioral.model import Model

OVERSHOOT_EXPONENT = 0.55
"""How the neuron's overshoot grows with its slope; it fits ngspice from 0.01 to 10 V/ms."""
_ELECTRON = "1.602e-19*coulomb"
_STATIC = "p_static : watt (constant)\n"
_SPIKING = _STATIC + "e_spike : joule (constant)\n"
_NOISY = "noise : 1 (constant)\nk_t : joule (constant)\n"

# `ramp` is the charge delivered, as a voltage. The capacitor follows it once the spike lets go,
# after `t_hold`, and up to `v_knee`, where the comparator takes the current over.
TIMER = Model(
    name="timer",
    equations=f"""
        dramp/dt = high*slope : volt
        high : 1
        slope = i_ramp/c_ramp : volt/second
        v_end = slope*(duration - t_hold) : volt
        bent = ramp - u_knee*log1p(exp((ramp - v_knee)/u_knee)) : volt
        x = high*clip(bent, 0*volt, v_dd) + (1 - high)*v_dd : volt
        jitter = sqrt({_ELECTRON}*i_ramp*duration + k_t*c_ramp)/c_ramp : volt
        i_ramp : amp (constant)
        c_ramp : farad (constant)
        duration : second (constant)
        t_hold : second (constant)
        v_knee : volt (constant)
        u_knee : volt (constant)
        v_dd : volt (constant)
        e_start : joule (constant)
        {_SPIKING}{_NOISY}""",
    on_spike={"start": "ramp = noise*jitter*randn() - slope*t_hold; high = 1"},
    threshold="high > 0.5 and ramp >= v_end",
    reset="high = 0",
    outputs={"high": "high"},
    defaults={"noise": 0.0},
    advance={"ramp": "ramp + high*slope*elapsed"},
    next_crossing="clip(v_end - ramp, 0*volt, inf*volt)/slope + (1 - high)*1e9*second",
    power="high*v_dd*i_ramp",
)

DELAY = replace(TIMER, name="delay", outputs={})

# Closing the switch also hands the membrane the charge that gathered behind it while it was
# open, up to `packet`.
EXCITATORY = replace(
    TIMER,
    name="excitatory",
    equations=f"""{TIMER.equations}
        dgathered/dt = (1 - high)*i_syn : coulomb
        delivered : coulomb
        i_syn : amp (constant)
        packet : coulomb (constant)
        c_load : farad (constant)""",
    on_spike={
        "start": "delivered += clip(gathered, 0*coulomb, packet); gathered = 0*coulomb; "
        + TIMER.on_spike["start"]
    },
    initial={"gathered": "packet"},
    advance={**TIMER.advance, "gathered": "gathered + (1 - high)*i_syn*elapsed"},
    outputs={"source": "high*i_syn", "charge": "delivered", "load": "c_load"},
    power="high*v_dd*(i_ramp + i_syn)",
)

_SINK = "i_syn : amp (constant)\nu_sat : volt (constant)\nc_load : farad (constant)\n"

INHIBITORY = replace(
    TIMER,
    name="inhibitory",
    equations=TIMER.equations + _SINK,
    outputs={"sink": "high*i_syn", "conductance": "high*i_syn/u_sat", "load": "c_load"},
)

LEAK = Model(
    name="leak",
    equations=_SINK + _STATIC,
    outputs={"sink": "i_syn", "conductance": "i_syn/u_sat", "load": "c_load"},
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
        e_probe : joule (constant)
        e_allow : joule (constant)
        e_veto : joule (constant)
        {_SPIKING}""",
    inputs=("allow_high", "veto_high"),
    on_spike={"probe": "fired = int(allow_high > 0.5 and veto_high < 0.5)"},
)

# Sinks follow the subthreshold law I*(1 - exp(-v/u)), which makes z = exp(v/u) obey the linear
# equation dz/dt = growth*z + inflow: that is the closed form. `u` is the sinks' weighted mean.
# The sense inverter needs time above `v_th`, so a membrane rising at 1 V/ms fires `v_over`
# higher. A peak needs less, because it spends that time on both of its flanks.
NEURON = Model(
    name="neuron",
    equations=f"""
        dintegral/dt = (source + sink*expm1(-v/u))/c : volt (unless refractory)
        v = integral + mem_charge/c : volt
        c = c_mem + mem_load : farad
        source = mem_source + i_in : amp
        sink = mem_sink + i_leak : amp
        u = sink/(mem_conductance + i_leak/u_leak) : volt
        approach = (source + sink*expm1(-v_th/u))/c/(volt/ms) : 1
        overshoot = v_over*clip(abs(approach), 0, 300)**{OVERSHOOT_EXPONENT} : volt
        trip = v_th + offset + overshoot*(1 - 0.4*int(approach < 0)) : volt
        jitter = sqrt(({_ELECTRON}*v_th + k_t)/c_mem) : volt
        growth = (source - sink)/(c*u) : hertz
        inflow = sink/(c*u) : hertz
        z = exp(v/u) : 1
        z_trip = exp(trip/u) : 1
        climb = clip(z_trip - z, 0, inf)/clip(growth*z + inflow, 1e-30*hertz, inf*hertz) : second
        offset : volt
        i_in : amp
        mem_source : amp
        mem_sink : amp
        mem_conductance : siemens
        mem_charge : coulomb
        mem_load : farad
        c_mem : farad (constant)
        i_leak : amp (constant)
        u_leak : volt (constant)
        v_th : volt (constant)
        v_over : volt (constant)
        v_reset : volt (constant)
        t_latency : second (constant)
        t_refractory : second (constant)
        v_dd : volt (constant)
        i_crowbar : amp (constant)
        u_crowbar : volt (constant)
        {_SPIKING}{_NOISY}""",
    inputs=("i_in", "mem_source", "mem_sink", "mem_conductance", "mem_charge", "mem_load"),
    current_input="i_in",
    threshold="v >= trip",
    reset="integral = v_reset - mem_charge/c; offset = noise*jitter*randn()",
    refractory="t_refractory",
    latency="t_latency",
    initial={"offset": "noise*jitter*randn()"},
    defaults={"noise": 0.0},
    advance={
        "integral": """u*log(z*exp(growth*elapsed) + inflow*elapsed*exprel(growth*elapsed))
            - mem_charge/c"""
    },
    next_crossing="""climb/exprel(log1p(clip(growth*climb, 1e-15 - 1, inf)))
        + int(growth*z_trip + inflow <= 0*hertz and v < trip)*1e9*second""",
    power="v_dd*(i_in + i_crowbar*exp(clip(v - v_th, -inf*volt, 0*volt)/u_crowbar))",
)

BIAS = Model(name="bias", equations=_STATIC)

CELL_MODELS = {
    model.name: model
    for model in (TIMER, DELAY, EXCITATORY, INHIBITORY, LEAK, DRIVE, BUFFER, GATE, NEURON, BIAS)
}
