import numpy as np
import pytest
from scipy import stats

from behavioral.errors import InputError
from wur.captures import Capture
from wur.channel import Channel, link_snr_db
from wur.encoder import Encoder

RATE = 250e3
PULSES = 0.05 + 1e-3 * np.array([[0, 0.4], [1.2, 2.4], [2.8, 3.2], [9, 18], [19, 19.4]])


def samples(channel, pulses=PULSES, rate=RATE, duration=0.1, **options):
    chunks = channel.receive(pulses, rate, duration, **options).read(0)
    return np.concatenate([values for _, values in chunks]).view(np.complex64)


def edges(iq, encoder=Encoder(180e-6)):  # noqa: B008
    spikes = encoder.encode(Capture.from_samples(iq, RATE)).spikes
    return np.column_stack([spikes["rise"], spikes["fall"]]) - encoder.latency


@pytest.mark.parametrize(
    "spoil",
    [
        lambda iq: iq,
        lambda iq: iq * 1e-6,
        lambda iq: iq + (3 - 2j),
        lambda iq: (4 * iq).real.clip(-1, 1) + 1j * (4 * iq).imag.clip(-1, 1),
        lambda iq: iq[: round(PULSES[-1, 1] * RATE)],
    ],
    ids=["plain", "faint", "dc offset", "clipped", "cut at the last edge"],
)
@pytest.mark.parametrize("channel", [Channel(), Channel(40), Channel(40, carrier_offset=-90e3)])
def test_edges_are_where_they_were_sent(channel, spoil):
    assert edges(spoil(samples(channel))) == pytest.approx(PULSES, abs=40e-6)


def test_noise_on_a_pulse_does_not_delay_its_rise():
    pulses = 0.05 + 240e-6 * np.arange(300)[:, None] + [0, 165e-6]
    found = edges(samples(Channel(27, carrier_offset=30e3), pulses, duration=0.13), Encoder(34e-6))
    assert found[found[:, 0] > 0.0499][:300] == pytest.approx(pulses, abs=25e-6)


@pytest.mark.parametrize("window", [20e-6, 140e-6, 900e-6])
@pytest.mark.parametrize(("kind", "offset"), [(np.uint8, 127), (np.int8, 0)])
def test_bytes_give_the_spikes_of_the_same_numbers_as_floats(window, kind, offset):
    values = (100 * samples(Channel(40, carrier_offset=9e3)).view(np.float32) + offset).round()
    narrow, wide = (
        Encoder(window).encode(Capture("x", RATE, None, lambda _, v=v: iter([(0, v)]))).spikes
        for v in (values.astype(kind), values)
    )
    assert len(wide["rise"]) >= 4
    assert all(narrow[name] == pytest.approx(wide[name]) for name in wide)


def test_the_slicer_follows_the_noise_floor_up_and_down():
    loud, quiet = (samples(Channel(snr), starts=[0.3], duration=0.4) for snr in (28, 60))
    found = edges(np.concatenate([quiet, loud, quiet / 100]))
    for start in (0.3, 0.7, 1.1):
        near = found[(found[:, 0] > start) & (found[:, 0] < start + 0.08)]
        assert near == pytest.approx(PULSES + start, abs=60e-6)


@pytest.mark.parametrize("weak_db", [-8, -14, -20])
@pytest.mark.parametrize("head_start", [100e-6, 300e-6, 700e-6])
def test_a_weak_transmitter_moves_no_edge_of_a_strong_one(weak_db, head_start):
    others = 0.05 - head_start + np.arange(20)[:, None] * 1.7e-3 + [0, 0.9e-3]
    weak = 10 ** (weak_db / 20) * samples(Channel(carrier_offset=-20e3), others)
    found = edges(samples(Channel(55, 30e3)) + weak, Encoder(180e-6, hold=0.02))
    inside = (found[:, 1] > PULSES[0, 0] + 1e-4) & (found[:, 0] < PULSES[-1, 1] + 0.015)
    assert found[inside] == pytest.approx(PULSES, abs=60e-6)


@pytest.mark.parametrize("snr_db", [31, 50])
def test_a_recording_may_begin_inside_a_pulse(snr_db):
    pulses = 1e-3 * np.arange(60)[:, None] + [0, 0.5e-3]
    found = edges(samples(Channel(snr_db, 30e3), pulses))
    assert found[-58:] == pytest.approx(pulses[-58:], abs=60e-6)


@pytest.mark.parametrize(
    ("timing", "blocker_db"), [("edges", -np.inf), ("peaks", -np.inf), ("peaks", 10)]
)
def test_it_is_causal_and_blind_to_how_samples_arrive(timing, blocker_db):
    values = samples(Channel(25, blocker_db=blocker_db)).view(np.float32)
    encoder = Encoder(400e-6, timing, 3.0)
    cuts = np.sort(np.random.default_rng(0).choice(len(values) // 2, 300, replace=False))
    cuts[0] = 0
    pieces = list(zip(cuts.tolist(), np.split(values, 2 * cuts[1:]), strict=True))
    parts = list(encoder.stream(Capture("x", RATE, None, lambda _: iter(pieces))))
    whole = encoder.encode(Capture.from_samples(values.view(np.complex64), RATE)).spikes["rise"]
    assert len(whole) >= len(PULSES)
    assert np.concatenate([part.spikes["rise"] for part in parts]) == pytest.approx(whole)
    for before, part in zip(parts, parts[1:], strict=False):  # noqa: RUF007
        assert (part.spikes["rise"] >= before.stop).all()


def test_the_slicing_level_is_the_quantile_that_it_names():
    noise = Channel(10).receive([[0, 1e-3]], 8e3, 300, starts=[])
    _, power, level = Encoder(1e-3, "peaks", 3.5).encode(noise, trace=True).trace
    # Leaving the loudest windows out of the noise floor lowers the level a little.
    assert stats.norm.isf((power > level).mean()) == pytest.approx(3.4, abs=0.15)


def test_too_few_samples_are_refused():
    with pytest.raises(InputError, match="too few"):
        Encoder(1e-3, "peaks").encode(Channel().receive(PULSES, 2e3, 0.1))


def test_noise_gives_the_stated_energy_ratio():
    noise = samples(Channel(13), [[0, 1e-3]], 8e3, 20, starts=[])
    energy = np.sum(abs(samples(Channel(), [[0.0103, 0.0113]], 8e3)) ** 2)
    assert 10 * np.log10(energy / noise.var()) == pytest.approx(13, abs=0.05)


def test_the_link_budget_at_290_kelvin():
    noise_density = 1.380649e-23 * 290 * 10**0.6
    expected = 10 * np.log10(1e-3 * 10**-12 * 1e-3 / noise_density)
    assert link_snr_db(10, 130, 6, 1e-3) == pytest.approx(expected, abs=0.01)


def test_rayleigh_fading_has_exponential_power():
    power = abs(samples(Channel(rice_factor=0, doppler=300), [[0, 20]], 1e3, 20)) ** 2
    assert power.mean() == pytest.approx(1, abs=0.1)
    assert (power < 0.1).mean() == pytest.approx(stats.expon.cdf(0.1), abs=0.02)


def test_tones_lie_at_their_offsets_and_levels():
    channel = Channel(carrier_offset=100, blocker_db=20, blocker_offset=-300)
    spectrum = abs(np.fft.fft(samples(channel, [[0, 1]], 1e3, 1))) / 1e3
    assert spectrum[[100, -300]] == pytest.approx([1, 10], rel=1e-4)


def test_clock_error_jitter_and_traffic():
    stretched = edges(samples(Channel(clock_error=0.05)))
    assert stretched - 0.05 == pytest.approx((PULSES - 0.05) * 1.05, abs=40e-6)
    starts = np.arange(1, 300) * 3e-3
    shaken = edges(samples(Channel(jitter=50e-6), [[0, 1e-3]], duration=1, starts=starts))
    assert np.std(shaken[:, 0] - starts) == pytest.approx(50e-6, rel=0.15)
    foreign = samples(Channel(traffic_rate=1), rate=1e4, duration=200, starts=[])
    assert np.mean(foreign != 0) == pytest.approx(25 * 2 * 375e-6, rel=0.25)
