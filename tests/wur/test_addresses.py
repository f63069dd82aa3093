import numpy as np
import pytest
from scipy import stats

from behavioral.brian2_engine import Brian2Engine
from behavioral.energy import estimate_energy
from behavioral.errors import InputError
from behavioral.stimulus import Stimulus
from circuits.area import estimate_area
from circuits.ngspice_engine import NgspiceEngine
from wur.addresses import GAPS, address_pulses
from wur.captures import Capture
from wur.channel import Channel
from wur.design import design_receiver
from wur.detect import detect
from wur.encoder import Encoder
from wur.evaluation.detectors import Air, SlifChain
from wur.evaluation.measure import evaluate
from wur.receiver import Receiver
from wur.voting import Voting

SPACING = 200
"""Slots from one packet to the next."""


def packets_woken(wakes, slot):
    return (wakes // (SPACING * slot) - 1).astype(int).tolist()


def test_the_family_has_64_different_addresses_of_8_pulses():
    assert len(set(GAPS)) == 64
    assert {len(address_pulses(address, 1e-3)) for address in range(64)} == {8}


@pytest.mark.parametrize(
    ("slot", "snr_db", "clock"),
    [(1e-3, 20, 1.0), (1e-3, 70, 1.02), (100e-6, 30, 0.98), (10e-3, 30, 1.0)],
)
def test_each_address_wakes_its_own_receiver_once_and_no_other(slot, snr_db, clock, engine):
    packets = [clock * address_pulses(a, slot) + (a + 1) * SPACING * slot for a in range(64)]
    air = Channel(snr_db).receive(np.vstack(packets), 8 / slot, 65 * SPACING * slot)
    spikes = Stimulus(design_receiver(0, slot).encoder.encode(air).spikes)
    for address in range(64):
        run = engine.run(design_receiver(address, slot).network, spikes, air.duration)
        assert packets_woken(run.output_spikes, slot) == [address]


@pytest.mark.parametrize(
    ("channel", "samples_per_slot"),
    [
        (Channel(), 8),
        (Channel(17, carrier_offset=3.9e3), 8),
        (Channel(17, jitter=100e-6), 11),
        (Channel(24, carrier_offset=-60e3), 250),
        (Channel(25, blocker_db=0, blocker_offset=2e3), 8),
        (Channel(30, rice_factor=5), 8),
    ],
)
def test_packets_come_through_the_channel(channel, samples_per_slot, engine):
    receiver = design_receiver(17, 1e-3)
    starts = np.arange(1, 11) * SPACING * 1e-3 + 3e-4
    air = channel.receive(receiver.pulses, samples_per_slot * 1e3, 2.2, starts=starts)
    wakes = detect(receiver, air, engine).wakes
    assert wakes - starts == pytest.approx([receiver.pulses[-1, 1] + 1.5e-3] * 10, abs=1.5e-3)


@pytest.mark.parametrize(
    "channel",
    [Channel(), Channel(40), Channel(12, carrier_offset=1e3), Channel(30, traffic_rate=5)],
)
def test_a_carrier_that_comes_and_goes_wakes_nothing(channel, engine):
    lengths = np.geomspace(3e-3, 3, 20)
    carrier = np.cumsum(np.column_stack([np.full(20, 0.7), lengths])).reshape(-1, 2)
    # The SNR refers to the median pulse, which the many short ones make one slot long.
    pulses = np.vstack([carrier, np.tile([[-1, -0.999]], (50, 1))])
    air = channel.receive(pulses, 8e3, carrier[-1, 1] + 1)
    for address in (0, 31, 63):
        assert len(detect(design_receiver(address, 1e-3), air, engine).wakes) == 0


@pytest.mark.parametrize(
    ("level_db", "offset", "beat"), [(0, 1e3, 333), (0, -2e3, 0), (30, 700, 90), (0, 10, 300)]
)
def test_a_steady_carrier_costs_no_packets(level_db, offset, beat, engine):
    receiver = design_receiver(0, 1e-3)
    starts = 0.2 * np.arange(1, 301) + np.random.default_rng(0).uniform(0, 0.01, 300)
    channel = Channel(20, offset + beat, blocker_db=level_db, blocker_offset=offset)
    wakes = detect(receiver, channel.receive(receiver.pulses, 8e3, 61, 0, starts), engine).wakes
    assert wakes - starts == pytest.approx([0.0735] * 300, abs=2e-3)


def test_packets_are_heard_before_during_and_after_a_carrier(engine):
    receiver = design_receiver(0, 1e-3)
    starts = np.array([0.3, 2.4, 2.7, 3.2, 3.5])
    [(_, values)] = Channel(25, 1.2e3).receive(receiver.pulses, 8e3, 4, 0, starts).read(0)
    time = np.arange(32_000) / 8e3
    carrier = ((time > 0.6) & (time < 3)) * np.exp(2j * np.pi * (1e3 + 2 * time) * time)
    air = Capture.from_samples(values.view(np.complex64) + carrier, 8e3)
    assert detect(receiver, air, engine).wakes - starts == pytest.approx([0.0735] * 5, abs=2e-3)


def test_it_survives_two_lost_pulses_but_not_five(engine):
    receiver = design_receiver(5, 1e-3)
    for kept, count in (([0, 2, 3, 4, 5, 7], 1), ([0, 3, 7], 0)):
        stimulus = Stimulus({"rise": receiver.pulses[kept, 0]})
        for each in (engine, Brian2Engine()):
            assert len(each.run(receiver.network, stimulus, 0.1).output_spikes) == count


@pytest.mark.parametrize("slot", [100e-6, 1e-3, 10e-3])
def test_a_whole_packet_wakes_it_once_with_a_time_base_6_percent_off(slot, engine):
    for address in range(3, 64, 6):
        receiver = design_receiver(address, slot)
        packets = [k * receiver.pulses + n * SPACING * slot for n, k in ((1, 0.94), (2, 1.06))]
        stimulus = receiver.stimulus(0.0, np.vstack(packets))
        run = engine.run(receiver.network, stimulus, 3 * SPACING * slot)
        assert packets_woken(run.output_spikes, slot) == [0, 1], address


def test_no_address_fits_the_gap_limits_of_another():
    gaps = np.array(GAPS)
    for address, own in enumerate(GAPS):
        low, high = Voting().gap_limits(own).T
        assert np.flatnonzero(((gaps > low / 1.1) & (gaps < high * 1.1)).all(1)) == [address]


@pytest.mark.parametrize("address", [0, 40, 63])
def test_it_has_at_most_60_pf_and_listens_to_noise_on_300_pw(address, engine):
    receiver = design_receiver(address, 1e-3)
    noise = receiver.encoder.encode(Channel(13).receive(receiver.pulses, 8e3, 60, starts=()))
    assert estimate_energy(engine, receiver.network, Stimulus(noise.spikes), 60).power < 300e-12
    assert estimate_area(receiver.network).capacitance < 60e-12


def test_weak_packets_for_others_seldom_wake_it(engine):
    clocks = np.random.default_rng(0).uniform(0.98, 1.02, 256)
    packets = [c * address_pulses(k % 64, 1e-3) + (k + 1) * 0.2 for k, c in enumerate(clocks)]
    air = Channel(12, carrier_offset=1.3e3).receive(np.vstack(packets), 8e3, 52)
    spikes = Stimulus(design_receiver(0, 1e-3).encoder.encode(air).spikes)
    right = wrong = 0
    for address in range(64):
        run = engine.run(design_receiver(address, 1e-3).network, spikes, 52, keep="outputs")
        own = np.array(packets_woken(run.output_spikes, 1e-3)) % 64 == address
        right, wrong = right + own.sum(), wrong + (~own).sum()
    assert right > 0.85 * 256
    assert wrong < 1e-3 * 256 * 63


@pytest.mark.parametrize("address", [0, 5, 63])
def test_the_chain_of_slif_filters_hears_a_clean_packet_of_its_address_only(address, engine):
    packets = [address_pulses(a, 1e-3) + (a + 1) * 0.2 for a in range(64)]
    air = Air(Channel(40).receive(np.vstack(packets), 8e3, 13), Encoder(1e-3, "peaks"))
    [wakes] = SlifChain("chain", [5.0], GAPS[address], 1e-3, engine).wakes(air, None, [5.0])
    assert packets_woken(wakes, 1e-3) == [address]


@pytest.mark.ngspice
def test_it_idles_on_transistors_as_the_model_says(engine):
    network = design_receiver(0, 1e-3).network
    power = NgspiceEngine().run(network, None, 0.05).energy / 0.05
    assert power < 200e-12
    assert estimate_energy(engine, network, None, 0.05).power == pytest.approx(power, rel=0.05)


def test_the_soft_correlator_meets_theory_and_the_receiver_is_near_it(engine):
    snrs = [9, 11, 13]
    result = evaluate(design_receiver(0, 1e-3), engine, packets=700, hours=0.2, snrs_db=snrs)
    spiking, soft, *_ = result.tallies
    column = int(np.argmin(abs(soft.levels - 7.4)))
    # Its sum of 64 squared samples is chi-square. It may also catch a packet a sample off centre.
    theory = stats.ncx2.cdf(2 * (64 + 8 * 7.4), 128, 16 * 10**0.9)
    assert 0.6 * theory < soft.miss_rate(0, column).value < 1.2 * theory
    own = result.operating_column(spiking)
    assert spiking.miss_rate(snrs.index(11), own).value > 0.05
    assert spiking.miss_rate(snrs.index(13), own).value < 0.01
    assert spiking.false_wakes[own] <= 1 < spiking.false_wakes[0]
    assert len(result.plot().axes) == 4


@pytest.mark.parametrize(("address", "slot"), [(64, 1e-3), (-1, 1e-3), (0, 99e-6), (0, 11e-3)])
def test_what_is_out_of_range_is_refused(address, slot):
    with pytest.raises(InputError, match="must be from"):
        design_receiver(address, slot)


def test_a_stored_receiver_of_format_1_still_wakes_on_its_address(data_folder, engine):
    receiver = Receiver.load(data_folder / "formats" / "receiver_v1.json")
    air = Channel(20).receive(address_pulses(0, 1e-3) + 0.1, 8e3, 0.3)
    assert len(detect(receiver, air, engine).wakes) == 1
