"""The paper's Figures 2 to 9, and the searches behind them, drawn from a PaperStudy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from behavioral.plotting import COLORS, new_figure
from behavioral.xor import paper as p
from behavioral.xor.maps import Boundary, OutputMap, draw_field
from behavioral.xor.noise import InputNoise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STRONG = 5.0
"""The intensity D of the noisy maps."""


class Plate(NamedTuple):
    figure: "Figure"
    caption: str


def plates(study: p.PaperStudy) -> Iterator[Plate]:
    """Every figure, in the paper's order, then those that it only describes."""

    def quiet(*names: str) -> dict[str, OutputMap]:
        return {name: study.quiet_map(name) for name in names}

    def noisy(name: str, noise: InputNoise = p.COMMON) -> OutputMap:
        return study.sweeps[name, noise].mean_map(STRONG)

    def common(noise: InputNoise) -> tuple[InputNoise, InputNoise]:
        return noise, replace(noise, common=True)

    others = p.MEDIUM, p.SLOW, p.STATIC
    yield Plate(_maps(quiet(p.RELU, p.FAST)), "Figure 2. The output without noise.")
    yield Plate(
        _curves(study, [(name, [p.COMMON]) for name in (p.RELU, p.FAST)], p.FIGURE_3_BOUNDARIES),
        "Figure 3. The paper's four boundaries under common multiplicative noise. "
        "Bars are 95% intervals over the runs.",
    )
    yield Plate(_maps(quiet(*others)), "Figure 4. Slower and static synapses, without noise.")
    yield Plate(
        _maps({name: noisy(name) for name in (p.FAST, p.SLOW, p.STATIC)}),
        f"Figure 5. Common multiplicative noise, D = {STRONG:g}.",
    )
    yield Plate(
        _curves(study, [(name, [p.COMMON]) for name in (p.STATIC, p.FAST, p.SLOW)]),
        "Figure 6. Static against dynamic synapses. Each line is the (b, h) that was best at "
        "some intensity, in a run that is not scored.",
    )
    kinds = p.ADDITIVE, p.INDEPENDENT, p.COLOURED
    yield Plate(
        _maps({str(noise): noisy(p.FAST, noise) for noise in kinds}),
        f"Figure 7. Three kinds of independent noise, D = {STRONG:g}, {p.FAST}.",
    )
    yield Plate(
        _curves(study, [(p.FAST, common(noise)) for noise in (p.ADDITIVE, p.COLOURED)]),
        "Figure 8. Additive and coloured noise: independent (solid) and common (dashed).",
    )
    yield Plate(
        _curves(study, [(name, common(p.INDEPENDENT)) for name in (p.FAST, p.SLOW)]),
        "Figure 9. Multiplicative noise: independent (solid) and common (dashed).",
    )
    yield Plate(_boundary_search(study), "The boundary search; the cross is the best (b, h).")
    yield Plate(
        _gain_search(study),
        f"The gain search, at (b, h) = {p.RELU_BOUNDARY}. Gains only scale the ReLU output.",
    )
    with_noise = {f"non-leaky, D = {STRONG:g}": noisy(p.NON_LEAKY)}
    yield Plate(
        _maps({"leaky, static": study.quiet_map(p.STATIC)} | quiet(p.NON_LEAKY) | with_noise),
        "Leaky against non-leaky neurons; the noise is common and multiplicative.",
    )


def _row(count: int, **options: Any) -> tuple["Figure", Any]:
    return new_figure(1, count, size=(4.3 * count, 3.7), **options)


def _maps(maps: dict[str, OutputMap]) -> "Figure":
    figure, panels = _row(len(maps))
    for axes, (title, output) in zip(panels, maps.items(), strict=True):
        output.draw(axes, title)
    return figure


def _curves(
    study: p.PaperStudy,
    panels: Sequence[tuple[str, Sequence[InputNoise]]],
    boundaries: Sequence[Boundary] = (),
) -> "Figure":
    figure, row = _row(len(panels), sharey=True)
    places = range(len(p.INTENSITIES))
    for axes, (name, noises) in zip(row, panels, strict=True):
        chosen = boundaries or study.sweeps[name, noises[0]].best_boundaries()
        for noise, style in zip(noises, ("-", "--"), strict=False):
            for boundary, color in zip(chosen, COLORS, strict=False):
                mean, error = study.sweeps[name, noise].curve(boundary)
                label = str(boundary) if style == "-" else None
                axes.errorbar(places, 100 * mean, 100 * error, ls=style, color=color, label=label)
        axes.set_xticks(places, [f"{intensity:g}" for intensity in p.INTENSITIES])
        axes.set(xlabel=f"D, {noises[0].kind.replace('ou', 'Ornstein-Uhlenbeck')}", title=name)
        below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2)}
        axes.legend(title="boundary (b, h)", title_fontsize=8, fontsize=8, ncols=3, **below)
    row[0].set_ylabel("accuracy, %")
    return figure


def _boundary_search(study: p.PaperStudy) -> "Figure":
    figure, panels = _row(2)
    for axes, name in zip(panels, (p.RELU, p.FAST), strict=True):
        study.quiet_map(name).draw_accuracies(axes, name)
    return figure


def _gain_search(study: p.PaperStudy) -> "Figure":
    figure, panels = _row(2)
    for axes, (name, scores) in zip(panels, study.gain_accuracies.items(), strict=True):
        draw_field(axes, p.WEIGHT_GAINS, p.INPUT_GAINS, 100 * scores, "accuracy, %")
        axes.set(xlabel="weight gain", ylabel="input gain", title=name)
    return figure
