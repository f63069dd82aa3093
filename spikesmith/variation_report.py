"""A variation study as tables for people, and as one page."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from behavioral.quantities import format_quantity
from circuits.variation.result import Variation
from circuits.variation.verdict import PASSED
from spikesmith.report import Report

_FAILURES_SHOWN = 10
_UNITS = {"_s": "s", "_w": "W"}


class Section(NamedTuple):
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def variation_report(study: Variation, name: str) -> Report:
    report = Report(f"Variation of {name}").figure(study.plot(), f"Nominal: {study.nominal}.")
    for title, header, rows in sections(study):
        report.text(title)
        if rows:
            report.table(header, rows)
    return report


def sections(study: Variation) -> Iterator[Section]:
    """The findings, as titled tables of text."""
    if study.left_out:
        trials = ", ".join(study.left_out)
        yield Section(f"Not required, as the nominal chip fails it too: {trials}.")
    if "conditions" in study.tables:
        title = f"Conditions on {study.conditions_engine}: {_tally(study, 'conditions')}."
        yield _chips(title, study.rows("conditions"))
        yield _spreads("Shifts over the conditions:", study, "conditions", ("min", "max"))
    if "trims" in study.tables:
        title = "Each corner's trim code, and the same as a factor for --trim:"
        yield _chips(title, study.rows("trims"))
    if "mismatch" in study.tables:
        is_worst = "conditions" in study.tables and study.engine == study.conditions_engine
        place = f"the worst condition ({study.sampled_at})" if is_worst else study.sampled_at
        title = f"Mismatch on {study.engine} at {place}: yield {study.mismatch_yield}."
        yield _spreads(title, study, "mismatch", ("chips", "mean", "sigma", "p2_5", "p97_5"))
        if study.outcomes("mismatch").keys() != {PASSED}:
            failing = [row for row in study.rows("mismatch") if row["outcome"] != PASSED]
            title = f"Outcomes: {_tally(study, 'mismatch')}. The first that fail:"
            yield _chips(title, failing[:_FAILURES_SHOWN])
    if "untrimmed" in study.tables:
        yield Section(f"The same chips untrimmed: yield {study.untrimmed_yield}.")
    if study.area:
        yield Section(f"Area {study.area}.{_idle_power(study)}")
    if "replays" in study.tables:
        rows = study.rows("replays")
        agreeing = sum(row["agrees"] for row in rows)
        verdict = "agrees on all" if study.confirmed else f"DISAGREES on {len(rows) - agreeing} of"
        hidden = ("replay", "table", "where")
        yield _chips(
            f"Worst chips, run again: ngspice {verdict} {len(rows)}.",
            [
                {key: value for key, value in row.items() if key not in hidden}
                | {"where": "" if row["agrees"] else row["where"]}
                for row in rows
            ],
        )


def _idle_power(study: Variation) -> str:
    rows = study.rows("conditions") if "conditions" in study.tables else []
    known = [watts for row in rows if math.isfinite(watts := row.get("idle_power_w", math.nan))]
    if not known:
        return ""
    least, most = (format_quantity(extreme(known), "W") for extreme in (min, max))
    return f" Idle power over the conditions: {least} to {most}."


def _tally(study: Variation, table: str) -> str:
    return ", ".join(f"{count} {name}" for name, count in study.outcomes(table).items())


def _spreads(title: str, study: Variation, table: str, keys: tuple[str, ...]) -> Section:
    names = [{"p2_5": "2.5% below", "p97_5": "2.5% above"}.get(key, key) for key in keys]
    spreads = study.spreads(table).items()
    rows = [
        [name, *(_share(spread[key]) if key != "chips" else str(spread[key]) for key in keys)]
        for name, spread in spreads
    ]
    return Section(title, ["", *names], rows)


def _chips(title: str, rows: list[dict[str, Any]]) -> Section:
    keys = [key for key in rows[0] if key != "where"]
    keys += ["where"] if any(row.get("where") for row in rows) else []
    header = [(key[:-2] if key[-2:] in _UNITS else key).replace("_", " ") for key in keys]
    return Section(title, header, [[_cell(key, row[key]) for key in keys] for row in rows])


def _cell(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, str | int):
        return str(value)
    if key.startswith(("timing", "timer")) or math.isnan(value):
        return _share(value)
    return format_quantity(value, _UNITS[key[-2:]]) if key[-2:] in _UNITS else f"{value:g}"


def _share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1%}"
