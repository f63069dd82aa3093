"""A Model laid out for reading."""

import textwrap
from collections.abc import Iterable

from behavioral.model.parts import ModelParts


def model_text(model: ModelParts) -> str:
    """Equations, then variables, rules and closed forms; one to a line where they fit."""
    lines = [str(line) for line in model.declarations.values() if line.text]
    rules = {
        "state": _listing(model, model.states[len(model.odes) :]),
        "inputs": _listing(model, model.inputs),
        "parameters": _listing(model, model.parameters),
        "initially": "; ".join(f"{name} = {text}" for name, text in model.initial.items()),
        **{f"on {port}": rule for port, rule in model.on_spike.items()},
        "on any event": model.on_event,
        **{name: getattr(model, name) for name in ("threshold", "reset", "refractory", "latency")},
        **{f"output {name}": text for name, text in model.outputs.items()},
        "power": model.power,
        **{f"advance {name}": text for name, text in model.advance.items()},
        "next crossing": model.next_crossing,
    }
    for label, text in rules.items():
        joint = "; " if label == "reset" or label.startswith("on ") else " "
        if parts := (text or "").strip().splitlines():
            lines.append(f"{label}: {joint.join(part.strip() for part in parts)}")
    wrapper = textwrap.TextWrapper(100, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, lines))


def _listing(model: ModelParts, names: Iterable[str]) -> str:
    entries = []
    for name in names:
        unit = model.declarations[name].unit
        if name in model.defaults:
            entries.append(f"{name} = {model.defaults[name]:g} {unit}".removesuffix(" 1"))
        else:
            entries.append(name if unit == "1" else f"{name} ({unit})")
    return ", ".join(entries)
