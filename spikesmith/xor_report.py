"""The XOR paper's figures and claims as one page."""

from behavioral.xor.circuit import PICOAMP
from behavioral.xor.claims import claims
from behavioral.xor.figures import plates
from behavioral.xor.paper import RELU, SPIKING_BOUNDARY, PaperStudy
from spikesmith.report import Report

CLAIM_HEADER = "Figure", "The paper", "Ours", "Reproduces"


def claim_rows(study: PaperStudy) -> list[tuple[str, ...]]:
    return [(*claim[:3], "yes" if claim.reproduces else "no") for claim in claims(study)]


def xor_report(study: PaperStudy) -> Report:
    size = study.size
    report = Report("Analog XOR with noise and dynamic synapses").text(
        "After Garipova, Yonekura and Kuniyoshi, Entropy 27(3):219. "
        f"Each of {size.grid} × {size.grid} inputs ran for {size.duration:g} s, and each noise "
        f"level is scored on {size.runs} runs; the paper has 20 s and 20 runs. Its text gives no "
        "weights, biases, U, delay, refractory time or grid. Ours were chosen to come near its "
        "95.5%, so that figure is a fit and not a confirmation."
    )
    report.heading("Claims").table(CLAIM_HEADER, claim_rows(study))
    report.heading("Networks").table(
        ("Network", "Weight gain", f"Accuracy at {SPIKING_BOUNDARY}", "Best (b, h)", "Accuracy"),
        (
            (
                name,
                f"{circuit.weight_gain / PICOAMP:.0f}" + ("" if name == RELU else " pA"),
                f"{output.accuracy(*SPIKING_BOUNDARY):.1%}",
                output.best_boundary(),
                f"{output.accuracy(*output.best_boundary()):.1%}",
            )
            for name, circuit in study.circuits.items()
            for output in [study.quiet_map(name)]
        ),
    )
    report.heading("Figures")
    for figure, caption in plates(study):
        report.figure(figure, caption)
    return report
