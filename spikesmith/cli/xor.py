"""The `xor` commands."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from behavioral.quantities import format_quantity
from spikesmith.cli.engine_options import ConditionOptions, EngineOptions
from spikesmith.cli.options import (
    REPORT,
    Count,
    Duration,
    Json,
    OutputFile,
    OutputFolder,
    PlotFile,
    Seed,
    usual_sample,
)
from spikesmith.cli.output import emit, save_plot, save_report, text_table
from spikesmith.cli.progress import show_progress
from spikesmith.engines import EngineName, make_engine

Boundary = Annotated[
    float, Parameter(help="The boundary b between low and high inputs, 0.3 to 0.5.")
]


def grid(
    *,
    config: Path | None = None,
    engine: Literal["numba", "brian2"] = "numba",
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Count the output's spikes over a grid of inputs. Rows are x0 and columns x1.

    Parameters
    ----------
    config
        A JSON object with NEST's names and units (ms, mV, pA, pF), and `grid`. Keys that it
        leaves out keep their defaults.
    engine
        Both give NEST's counts.
    """
    from behavioral.xor.config import GridConfig

    settings = GridConfig.load(config) if config else GridConfig()
    output = settings.run(make_engine(engine), show_progress)
    save_plot(output, plot)
    rows = (",".join(map(str, row)) for row in output.values.tolist())
    emit(json, {"counts": output.values}, "\n".join(rows))


def paper(
    *,
    out: OutputFolder,
    paper_size: bool = False,
    duration: Duration | None = None,
    runs: Count | None = None,
    grid: Count | None = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Run the paper's experiments, and write its Figures 2 to 9 to OUT/report.html.

    Parameters
    ----------
    out
        The folder for the report.
    paper_size
        Run 20 s per input and 20 runs, which is 100 times the work.
    duration
        Time per input. Default: 1 s.
    runs
        Scored runs per noise level. Default: 3.
    grid
        Points along each input. Default: 51.
    seed
        Of the noise.
    """
    from behavioral.xor.claims import claims
    from behavioral.xor.paper import PAPER_SIZE, StudySize, run_paper
    from spikesmith.xor_report import CLAIM_HEADER, claim_rows, xor_report

    given: dict[str, Any] = {"duration": duration, "runs": runs, "grid": grid}
    chosen = {name: value for name, value in given.items() if value is not None}
    size = replace(PAPER_SIZE if paper_size else StudySize(), **chosen)
    study = run_paper(size, seed=seed, progress=show_progress)
    path = out / REPORT
    result = {"report": path, "claims": [claim._asdict() for claim in claims(study)]}
    save_report(out, lambda: xor_report(study))
    emit(json, result, f"{text_table(CLAIM_HEADER, claim_rows(study))}\n\nReport: {path}")


def search(
    *,
    out: OutputFile,
    boundary: Boundary = 0.36,
    seed: Seed = 0,
    generations: Count = 60,
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Search the five-neuron circuit, and score it on inputs that the search never saw.

    Parameters
    ----------
    out
        The network file to write.
    seed
        Of the search.
    generations
        Of CMA-ES, with 14 circuits in each.
    """
    from behavioral.xor.search import search_circuit

    classifier = search_circuit(boundary, seed, generations, progress=show_progress)
    classifier.save(out)
    accuracy = classifier.score()
    save_plot(classifier, plot)
    frozen = {"b": classifier.b, "h": classifier.h, "full_scale": classifier.full_scale}
    text = ", ".join(f"{name} = {value:.3g}" for name, value in frozen.items())
    emit(json, {"held_out_accuracy": accuracy, **frozen}, f"Held out: {accuracy}\n{text}")


def cells(
    *,
    out: OutputFile,
    boundary: Boundary = 0.45,
    duration: Duration = 1e-3,
    chips: Count = 200,
    ngspice: bool = False,
    fastspice: bool = False,
    noise_inputs: Count = 120,
    options: ConditionOptions = ConditionOptions(),
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Build the circuit from calibrated cells, and report accuracy, energy and yield.

    Parameters
    ----------
    out
        The network file to write.
    duration
        The time for one decision, 1 ms to 20 ms.
    chips
        Mismatch samples for the yield.
    ngspice
        Also run an 11 × 11 grid and the noise experiment in ngspice. Takes minutes.
    fastspice
        The same on fastspice, in seconds.
    noise_inputs
        Random inputs for the noise experiment on transistors.
    """
    from behavioral.xor.cell_study import compare_with_transistors, noise_benefit, study_cells
    from behavioral.xor.cells import design_on_cells
    from spikesmith.budget import calibrated_area

    setting = options.load_calibration(), options.conditions()
    equations, comparison = make_engine("numba", *setting), None
    asked: dict[EngineName, bool] = {"fastspice": fastspice, "ngspice": ngspice}
    checks = [make_engine(name, *setting) for name, wanted in asked.items() if wanted]
    classifier = design_on_cells(boundary, duration, equations)
    classifier.save(out)
    study = study_cells(classifier, equations, chips, show_progress)
    benefit = noise_benefit(classifier, equations, 20_000)
    noise_label = f"Noise, scored at b = {benefit.b:g}"
    rows: list[tuple[str, str, Any]] = [
        ("held_out_accuracy", "Held-out accuracy", study.accuracy),
        ("energy_per_decision_j", "Energy per decision", study.energy),
        ("area", "Area", calibrated_area(classifier.trial.network, equations)),
        ("yield", "Chips at 95% or more", study.chip_yield),
        ("noise", noise_label, benefit),
    ]
    for transistors in checks:
        name = transistors.name
        comparison = compare_with_transistors(classifier, equations, transistors, show_progress)
        benefit = noise_benefit(classifier, transistors, noise_inputs, progress=show_progress)
        rows += [
            (f"{name}_agreement", f"{name}: same answer on the grid", comparison.agreement),
            (f"{name}_accuracy", f"{name}: accuracy on random inputs", benefit.tuned),
            (f"{name}_energy_per_decision_j", f"{name}: energy per decision", comparison.energy),
            (f"{name}_noise", f"{name}: {noise_label.lower()}", benefit),
        ]
    save_plot(study, plot, comparison)
    lines = (
        f"{label}: {format_quantity(value, 'J') if key.endswith('_j') else value}"
        for key, label, value in rows
    )
    emit(json, {key: value for key, _, value in rows}, "\n".join(lines))


def score(
    network: Path,
    /,
    *,
    inputs: Count | None = None,
    seed: Seed = 0,
    options: EngineOptions = EngineOptions(),
    json: Json = False,
) -> None:
    """Score a saved XOR network on random inputs, on any engine.

    Parameters
    ----------
    network
        A file from `xor search` or `xor cells`.
    inputs
        How many. Default: 20,000 on numba, and 100 on the other engines.
    seed
        Of the inputs.
    """
    from behavioral.xor.classifier import Classifier

    classifier = Classifier.load(network)
    options.note_if_no_cells(classifier.trial.network)
    engine = options.build()
    accuracy = classifier.score(
        inputs or usual_sample(engine, 20_000),
        seed,
        engine,
        mismatch_seed=options.mismatch_seed,
        progress=show_progress,
    )
    emit(json, {"accuracy": accuracy}, f"Accuracy: {accuracy}")
