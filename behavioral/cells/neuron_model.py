"""The neuron's model: the charge on its membrane and in the mirrors that are wired to it.

docs/cells.md says what each effect is. The constants below are proportions of one sink mirror.
They were read off ngspice's waveforms, and hardly move with corner or temperature.
"""

from behavioral.model import Model

SWING = 0.32
"""Volts from rest to about a neuron's threshold: the range over which sinks are measured."""
V_KNEE = 0.12
"""A sink's current saturates exponentially up to here, and rises in a straight line above."""
V_TYPICAL = 0.18
"""Where a sink draws its `i_syn`."""
V_CHANNEL = 0.03
"""The drain voltage that empties half of a mirror's channel."""
CHANNEL_IN_KNEE = 0.4
"""The share of the channel's charge by which a sink saturates later."""
V_TAIL = 0.19
"""A tail follows the membrane as a plain capacitor that would be full at this voltage."""
TAIL_TIME = 3.2
"""The time in which a tail half fills, in units of the channel's charge over its current."""
TAIL_LOST = 0.76
"""The share of a tail's charge that its switch sends to ground. The rest returns."""
TAIL_KEPT = 0.68
"""The share that outlasts the neuron's reset."""
LATE_TIME = 22e-6
"""The time constant with which a string hands over the late part of its packet."""
BIAS_RECOVERY = 52e-3
"""Seconds in which the shared gate voltage of the sinks recovers from a kick."""

_KNEE, _CHANNEL, _TAIL = (f"({volts:g}*volt)" for volts in (V_KNEE, V_CHANNEL, V_TAIL))
_LATE = f"({LATE_TIME:g}*second)"

# Between events the net current falls exponentially with q up to `q_knee` and linearly up to
# `q_trip`, and is constant beyond. So q moves one way only, and has a closed form in each part.
# The sense inverter flips once the excess over `q_trip` has added up to `area`.
_MOTION = f"""
    dq/dt = net_low + net_middle - net_knee : coulomb (unless refractory)
    dsense/dt = excess/area : 1 (unless refractory)
    dage/dt = ageing : 1
    dowed/dt = -owed/{_LATE} : coulomb
    dsince/dt = 1/({BIAS_RECOVERY}*second) : 1
    widening = expm1(clip(q_knee - q, 0*coulomb, inf*coulomb)/q_sat) : 1
    net_low = net_knee + (net_knee - net_far)*widening : amp
    past_knee = clip(q, q_knee, q_trip) - q_knee : coulomb
    net_middle = net_knee - droop*past_knee : amp
    net_top = net_knee - droop*(q_trip - q_knee) : amp
    excess = clip(q - q_trip, 0*coulomb, inf*coulomb) : coulomb
    ageing = mem_mirrors/({TAIL_TIME}*mem_channel + 1e-30*coulomb) : hertz
    c = c_mem + mem_load - mem_bent : farad
    q_th = (c + mem_channel/(v_th + {_CHANNEL}))*(v_th + offset) : coulomb
    jitter = sqrt((1.602e-19*coulomb*v_th + k_t)/c_mem) : volt"""


def _volts(name: str, charge: str, farads: str) -> str:
    """Solves ``charge = farads*v + mem_channel*v/(v + V_CHANNEL)`` for v."""
    return f"""
    half_{name} = (clip({charge}, 0*coulomb, inf*coulomb) - mem_channel)/(2*{farads})
        + {_CHANNEL}/2 : volt
    v_{name} = half_{name} - {_CHANNEL} + sqrt(half_{name}**2 + {_CHANNEL}*mem_channel/{farads})
        : volt"""


# A tail follows the membrane, but fills no faster than its age allows.
_VOLTAGE = f"""
    filled = sqrt(age)/(1 + sqrt(age)) : 1
    c_slow = c + tail/{_TAIL} : farad
    {_volts("slow", "q", "c_slow")}
    {_volts("fast", "q - filled*tail", "c")}
    v = clip(v_slow, v_fast, inf*volt)
        + clip(q, -inf*coulomb, 0*coulomb)/(c_slow + mem_channel/{_CHANNEL}) : volt"""

# The time that q stays in each part as it moves on: 1e9 s where it comes to rest. Below the knee,
# q counts as rising only if it will pass the knee.
_STAYS = """
    ratio_low = rising*net_far*widening/clip(net_low, 1e-30*amp, inf*amp) : 1
    stay_low = log1p(clip(ratio_low, 1e-15 - 1, inf))*q_sat/net_far + (1 - rising)*1e9*second
        : second
    left = rising*(q_trip - q_knee - past_knee) + (1 - rising)*past_knee : coulomb
    net_exit = rising*net_top - (1 - rising)*net_knee : amp
    stay_middle = log1p(droop*left/clip(net_exit, 1e-30*amp, inf*amp))/droop
        + int(net_exit <= 0*amp and left > 0*coulomb)*1e9*second : second
    stay_top = excess/clip(-net_top, 1e-30*amp, inf*amp) + rising*1e9*second : second
    needed = (1 - sense)*area : coulomb*second
    room = excess**2 + 2*net_top*needed : coulomb**2"""
_IN_LOW = "clip(elapsed - (1 - rising)*(stay_top + stay_middle), 0*second, stay_low)"
_IN_MIDDLE = "clip(elapsed - rising*stay_low - (1 - rising)*stay_top, 0*second, stay_middle)"
_IN_TOP = "clip(elapsed - rising*(stay_low + stay_middle), 0*second, stay_top)"

_STATE = """
    offset : volt
    booked : coulomb
    booked_late : coulomb
    tail : coulomb
    in_tails : coulomb
    q_sat : coulomb
    q_knee : coulomb
    q_trip : coulomb
    net_far : amp
    net_knee : amp
    droop : hertz
    area : coulomb*second
    rising : 1
    climbing : 1
    recovered : 1"""

_INPUTS = {
    "i_in": "amp",
    "mem_source": "amp",
    "mem_charge": "coulomb",
    "mem_late": "coulomb",
    "mem_sink": "amp",
    "mem_conductance": "siemens",
    "mem_tail": "coulomb",
    "mem_load": "farad",
    "mem_bent": "farad",
    "mem_channel": "coulomb",
    "mem_mirrors": "amp",
    "mem_slope": "siemens",
    "mem_lift": "1",
    "mem_kept": "coulomb",
}

_PARAMETERS = """
    c_mem : farad (constant)
    i_leak : amp (constant)
    u_leak : volt (constant)
    g_leak : siemens (constant)
    v_th : volt (constant)
    v_over : volt (constant)
    ease : 1 (constant)
    haste : 1 (constant)
    v_reset : volt (constant)
    t_latency : second (constant)
    t_refractory : second (constant)
    v_dd : volt (constant)
    i_crowbar : amp (constant)
    u_crowbar : volt (constant)
    p_static : watt (constant)
    e_spike : joule (constant)
    noise : 1 (constant)
    k_t : joule (constant)
"""

# Packets come in, and count whole although a part is still `owed`.
# A tail whose switch closes is lost, and one whose switch opens joins empty.
_SWITCHED_CHARGE = f"""
    share = clip(v_slow/{_TAIL}, 0, filled)
    q += mem_charge - booked - {TAIL_LOST}*share*clip(tail - mem_tail, 0*coulomb, inf*coulomb)
    share *= clip(tail/(mem_tail + 1e-30*coulomb), 0, 1)
    age = (share/(1 - share))**2
    booked = mem_charge
    owed += mem_late - booked_late
    booked_late = mem_late
    tail = mem_tail"""

# The tails count towards the threshold as full as they will be on arrival. On a slow climb they
# spend much of that time held down by the membrane.
_TRIP = f"""
    gain = mem_source + i_in - mem_sink - i_leak
    wait = clip(q_th + 0.7*tail - q, 0*coulomb, inf*coulomb)*ageing/(abs(gain) + 1e-30*amp)
    ripe = sqrt(age + int(gain > 0*amp)*wait/(1 + 0.35*sqrt(wait)))
    in_tails = tail*ripe/(1 + ripe)
    lacking = clip(q_th + in_tails + owed - q, 0*coulomb, inf*coulomb)
    steady = abs(gain)*{_LATE} + 1e-30*coulomb
    arrival = lacking/(steady + owed)
    unpaid = owed*exp(-clip(arrival, 0, 50))
    arrival += (lacking - steady*arrival - owed + unpaid)/(steady + unpaid)
    q_trip = q_th + in_tails + owed*exp(-clip(arrival, 0, 50))
    sense *= int(q > q_trip)"""

# All the sinks as one curve over q. Emptying their channels lifts their shared gate voltage, until
# the membrane has been kept high for long enough.
_SINKS = f"""
    q_knee = clip((c_slow + mem_channel/({_KNEE} + {_CHANNEL}))*{_KNEE}, 0*coulomb, 0.9*q_trip)
    q_sat = c_slow*(mem_sink + i_leak)/(mem_conductance + i_leak/u_leak)
    q_sat += {CHANNEL_IN_KNEE}*mem_channel
    recovered += (climbing - recovered)*since/(1 + since)
    since = 0
    lift = mem_lift*(1 + 0.5*tail/(mem_channel + 1e-30*coulomb))*(1 - recovered)
    g_out = mem_sink*mem_slope/(mem_mirrors + 1e-30*amp)
    i_knee = mem_sink*(1 + lift) + i_leak - g_out*{V_TYPICAL - V_KNEE:g}*volt
    net_knee = mem_source + i_in - i_knee
    climbing = int(net_knee > 0*amp)
    net_far = net_knee - i_knee/expm1(q_knee/q_sat)
    droop = clip((g_out + g_leak)*(v_th - {_KNEE})/(q_trip - q_knee), 1e-12*hertz, inf*hertz)
    rising = int(net_middle > 0*amp)"""

# A membrane that rises at 1 V/ms overshoots by about `v_over`. On a slow climb the inverter has
# begun to turn before the trip point, by `ease`, and on a fast one it is quicker, by `haste`.
# Neither helps a membrane that a packet, or the end of a pulse, has left above the trip point.
_SENSE = """
    pace = clip(net_top, 0*amp, inf*amp)/(c*volt/ms)
    helped = (1 + ease*sqrt(pace))/((1 + ease)*(1 + haste*pace))
    area = c*v_over**2/(2*volt/ms)*(helped + int(q > q_trip)*(1 - helped))"""

NEURON = Model(
    name="neuron",
    equations=f"{_MOTION}{_VOLTAGE}{_STAYS}{_STATE}{_PARAMETERS}"
    + "".join(f"{name} : {unit}\n" for name, unit in _INPUTS.items()),
    inputs=tuple(_INPUTS),
    current_input="i_in",
    on_event=_SWITCHED_CHARGE + _TRIP + _SINKS + _SENSE,
    threshold="sense >= 1",
    # The spike is too short to empty the tails, and what they keep flows back.
    reset=f"""above = clip(v_reset, 0*volt, inf*volt)
        q = c_mem*v_reset + (c - c_mem + mem_channel/(above + {_CHANNEL}))*above
        q += {TAIL_KEPT}*in_tails + mem_kept + owed*exp(-t_refractory/{_LATE})
        sense = 0; offset = noise*jitter*randn()""",
    refractory="t_refractory",
    latency="t_latency",
    initial={"offset": "noise*jitter*randn()"},
    defaults={"noise": 0.0, "g_leak": 0.0, "ease": 0.0, "haste": 0.0},
    advance={
        "q": f"""q + q_sat*log1p(net_low/net_far*expm1(net_far/q_sat*{_IN_LOW}))
            - net_middle*expm1(-droop*{_IN_MIDDLE})/droop
            + net_top*{_IN_TOP}""",
        "sense": f"sense + (excess + net_top*{_IN_TOP}/2)*{_IN_TOP}/area",
        "age": "age + ageing*elapsed",
        "owed": f"owed*exp(-elapsed/{_LATE})",
        "since": f"since + elapsed/({BIAS_RECOVERY}*second)",
    },
    next_crossing="""rising*(stay_low + stay_middle)
        + 2*needed/(excess + sqrt(abs(room)) + 1e-40*coulomb)
        + int(room <= 0*coulomb**2)*1e9*second""",
    power="v_dd*(i_in + i_crowbar*exp(clip(v - v_th, -inf*volt, 0*volt)/u_crowbar))",
)


def hinge(x: str, width: str) -> str:
    """The positive part of `x`, without the kink that would cost adaptive steps."""
    return f"curve({x}, -{width}, {width}, 0*{width}, 0*{width}, {width})"


def sink_lines(name: str, at_knee: str, u: str, slope: str) -> str:
    """Declares a sink's current over the voltage v."""
    return f"""
    {name}_past = {hinge(f"v - {_KNEE}", "20*mV")} : volt
    {name} = {at_knee}*expm1(({name}_past - v)/{u})/expm1(-{_KNEE}/{u})
        + {slope}*{name}_past : amp"""


# The same neuron over its voltage, for a current that changes between events. `membranes` adds the
# shipped synapses and leaks to it, as to a user's neuron.
INTEGRATED_NEURON = Model(
    name="integrated_neuron",
    equations=f"""
        dv/dt = rise : volt (unless refractory)
        dsense/dt = clip(v - v_trip, 0*volt, inf*volt)/area : 1 (unless refractory)
        rise = (i_in + mem_current - i_own)/(c_mem + mem_load) : volt/second
        {sink_lines("i_own", "i_leak", "u_leak", "g_leak")}
        pace = {hinge("rise*ms/volt", "0.01")} + 1e-4 : 1
        area = v_over**2/(2*volt/ms)*(1 + ease*sqrt(pace))/((1 + ease)*(1 + haste*pace))
            : volt*second
        v_trip = v_th + offset : volt
        jitter = sqrt((1.602e-19*coulomb*v_th + k_t)/c_mem) : volt
        offset : volt
        i_in : amp
        mem_current : amp
        mem_kept : coulomb
        mem_load : farad{_PARAMETERS}""",
    inputs=("i_in", "mem_current", "mem_load", "mem_kept"),
    current_input="i_in",
    on_event="sense *= int(v > v_trip)",
    threshold=NEURON.threshold,
    # The sinks' load is far larger near ground, so the kept charge meets it as it is halfway up.
    reset="""emptied = v_reset - clip(v_reset, -inf*volt, 0*volt)*mem_load/(c_mem + mem_load)
        v = emptied
        v = emptied + mem_kept/(2*(c_mem + mem_load))
        v = emptied + mem_kept/(c_mem + mem_load)
        sense = 0; offset = noise*jitter*randn()""",
    refractory=NEURON.refractory,
    latency=NEURON.latency,
    initial=NEURON.initial,
    defaults=NEURON.defaults,
    power="v_dd*(i_in + i_crowbar*exp(clip(v - v_th, -inf*volt, 0*volt)/u_crowbar))",
)
