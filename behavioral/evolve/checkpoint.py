"""A search between two rounds, as a file."""

import json
import re
from dataclasses import replace
from pathlib import Path

from behavioral.errors import InputError
from behavioral.evolve.search import Plan, Search
from behavioral.evolve.sparse import measured_again
from behavioral.files import load_json, to_plain, validate, write_atomic
from behavioral.files.cached import optional_write

FORMAT_VERSION = 1
_PHYSICS_DIGEST = re.compile(r", [0-9a-f]{16}(?=\)$)")


def save_checkpoint(path: Path, plan: Plan, search: Search) -> None:
    data = {"format_version": FORMAT_VERSION, "plan": _describe(plan), "search": to_plain(search)}
    with optional_write(f"the checkpoint {path}"):
        write_atomic(path, json.dumps(data) + "\n")


def load_checkpoint(path: Path, plan: Plan) -> Search:
    """The saved search, if it was started with the same plan.

    If the cells or their calibration have changed since, its networks stay and their scores go.
    """
    data = load_json(path, dict)
    saved = data.get("plan")
    if data.get("format_version") != FORMAT_VERSION or not isinstance(saved, dict):
        raise InputError(f"{path}: not a checkpoint of format_version {FORMAT_VERSION}")
    settings = _describe(plan)
    then, now = str(saved.get("substrate")), str(settings["substrate"])
    if _PHYSICS_DIGEST.sub("", then) == _PHYSICS_DIGEST.sub("", now):
        del settings["substrate"]
    for setting, value in settings.items():
        if saved.get(setting) != value:
            raise InputError(
                f"{path}: this checkpoint has {setting} {saved.get(setting)!s:.80}, not {value}; "
                "use the same settings to resume, or delete it to start again"
            )
    search = validate(data.get("search"), Search, str(path))
    genomes = [genome for island in search.islands for genome in island.population]
    genomes += [island.champion.genome for island in search.islands if island.champion]
    if (
        search.stage not in range(len(plan.stages))
        or [island.index for island in search.islands] != list(range(plan.islands))
        or any(genome.layout != plan.stages[0].layout for genome in genomes)
    ):
        raise InputError(f"{path}: the saved search does not fit its own plan")
    return search if then == now else _on_other_cells(plan, search)


def _on_other_cells(plan: Plan, search: Search) -> Search:
    islands = tuple(measured_again(plan.stages[search.stage], i) for i in search.islands)
    still_solved = any(island.solved for island in islands)
    return replace(
        search, islands=islands, solved_after=search.solved_after if still_solved else None
    )


def _describe(plan: Plan) -> dict[str, object]:
    last = plan.stages[-1]
    return {
        "task": " then ".join(repr(stage.task) for stage in plan.stages),
        "substrate": repr(last.substrate),
        "hidden": last.layout.hidden,
        "seed": last.seed,
        "goal": last.goal,
        "algorithm": plan.algorithm,
        "islands": plan.islands,
        "trimming": plan.trimming,
    }
