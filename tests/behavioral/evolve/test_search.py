from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from behavioral.errors import InputError
from behavioral.evolve.dense import breed_genetic, breed_mean, fully_connected
from behavioral.evolve.genome import LENGTH, WEIGHT, Layout
from behavioral.evolve.tables import Entry, Repeat, Row, reproduce_tables
from behavioral.evolve.tasks import RuleTask
from behavioral.evolve.training import train
from behavioral.executors import InlineExecutor, open_executor
from behavioral.numba_engine import NumbaEngine

BITS = np.random.default_rng(7).integers(0, 2, (500, 3))


@pytest.mark.parametrize("seed", range(3))
def test_xor_is_solved_and_holds_on_another_engine(seed):
    evolved = train("xor", seed=seed, trimming=0)
    assert evolved.record.held_out.value >= 0.999
    for engine in (None, NumbaEngine()):
        assert np.array_equal(evolved.run(BITS, engine).counts[:, 0], BITS[:, 0] ^ BITS[:, 1])


@pytest.mark.parametrize("seed", range(3))
def test_a_delay_of_nine_bits_is_solved(seed):
    counts = train(RuleTask("identity", 9), seed=seed, trimming=0).run(BITS).counts
    assert counts.ravel().tolist() == [0] * 9 + BITS.ravel()[:-9].tolist()


@pytest.mark.parametrize(("delay", "published"), [(0, 47 * 20), (1, 75 * 20), (3, 175 * 20)])
def test_short_delays_take_under_half_the_published_evaluations(delay, published):
    task = RuleTask("identity", delay)
    spent = [train(task, seed=seed, trimming=0).record.solved_after for seed in range(10)]
    assert np.mean(spent) <= published / 2


def test_trimming_reaches_one_relay_for_each_bit():
    task = RuleTask("identity", 3)
    untrimmed = {seed: train(task, seed=seed, trimming=0).record.spikes for seed in range(5)}
    seed = max(untrimmed, key=untrimmed.get)
    record = train(task, seed=seed).record
    assert record.spikes < 1858 < untrimmed[seed]
    assert record.held_out.value >= 0.999


def test_hidden_neurons_and_the_budget_are_limits():
    record = train(RuleTask("identity", 9), hidden=2, evaluations=10_000).record
    assert record.genome.hidden_used <= 2
    assert record.solved_after is None
    assert 10_000 <= record.evaluations < 10_500


def test_a_curriculum_hands_each_solution_on():
    task = RuleTask("identity", 6)
    assert [lesson.delay for lesson in task.curriculum()] == [0, 3]
    assert train(task, curriculum=task.curriculum(), trimming=0).record.held_out.value == 1
    easy = RuleTask("identity")
    alone = train(easy, hidden=4, algorithm="mean").record.solved_after
    repeated = train(easy, hidden=4, algorithm="mean", curriculum=[easy]).record.solved_after
    assert alone < repeated < 1.2 * alone


def test_workers_do_not_change_the_result():
    settings = {"seed": 3, "evaluations": 30_000}
    alone = train("memory", executor=InlineExecutor(), **settings)
    with ThreadPoolExecutor(3) as threads, open_executor(workers=2) as processes:
        assert train("memory", executor=threads, **settings) == alone
        assert train("memory", executor=processes, **settings) == alone
    assert train("memory", seed=4, evaluations=30_000).record.genome != alone.record.genome


@pytest.mark.parametrize(("algorithm", "budget"), [("sparse", 30_000), ("genetic", 1000)])
def test_an_interrupted_search_resumes_to_the_same_result(tmp_path, algorithm, budget):
    def interrupt(label, done, total):
        if done:
            raise KeyboardInterrupt

    path, starts = tmp_path / "state", []
    settings = {"algorithm": algorithm, "hidden": 2, "evaluations": budget}
    with pytest.raises(KeyboardInterrupt):
        train("pattern", checkpoint=path, progress=interrupt, **settings)
    resumed = train("pattern", checkpoint=path, progress=lambda *p: starts.append(p[1]), **settings)
    assert 0 < starts[0] < budget
    assert resumed == train("pattern", **settings)
    with pytest.raises(InputError, match="has seed 0, not 1"):
        train("pattern", checkpoint=path, seed=1, **settings)


def test_the_published_algorithms_breed_as_described():
    ranked = np.repeat(fully_connected(Layout(hidden=10))[None], 20, axis=0)
    ranked[..., WEIGHT] = 0.04 * np.arange(20)[:, None]
    rng, accuracies = np.random.default_rng(0), np.linspace(0.9, 0.1, 20)

    children = breed_genetic(rng, ranked, accuracies)
    assert np.array_equal(children[0], ranked[0])
    parents = np.round(children[1:, :, WEIGHT].mean(axis=1) / 0.04).astype(int)
    assert np.bincount(parents).tolist() == [4, 4, 4, 4, 3]
    assert children[..., LENGTH].max() == 1

    weights = breed_mean(rng, ranked, accuracies)[..., WEIGHT]
    mean = 0.04 * np.arange(10) @ accuracies[:10] / accuracies[:10].sum()
    assert weights.mean() == pytest.approx(mean, abs=1e-3)
    assert weights.std(axis=1) == pytest.approx(0.01, rel=0.2)


def test_the_first_table_has_the_published_scale():
    tables = reproduce_tables(delays=[0], hidden=[4], repeats=5, generations=150)
    solved = tables.rows[0].solved
    assert len(solved) >= 3
    assert np.median([repeat.generations for repeat in solved]) == pytest.approx(51, rel=0.5)
    assert np.median([repeat.spikes for repeat in solved]) == pytest.approx(1406, rel=0.25)
    assert tables.plot().axes[0].get_title() == "Delay 0"


def test_a_row_gives_means_only_if_every_repeat_was_solved():
    solved = Repeat(True, 40, 1300, 0.99, 0.98), Repeat(True, 60, 1200, 1.0, 0.99)
    assert Row(0, 1, solved).ours == Entry(50, 1250, True, 1.0)
    assert Row(0, 1, (*solved, Repeat(False, 900, 1, 0.8, 0.8))).ours == Entry(40, 1200, False, 1.0)
