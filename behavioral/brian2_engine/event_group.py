"""A Brian2 group whose code is run on demand, with a step of any length."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from behavioral.batch import Integers
from behavioral.brian2_engine import text
from behavioral.brian2_engine.library import OnDemand, array_of, brian2
from behavioral.brian2_engine.population import Population
from behavioral.brian2_engine.text import OWN, brian_name
from behavioral.model.analysis import conditions_of, has_closed_form, margin_of, watches_odes
from behavioral.model.wired import WiredModel
from behavioral.stimulus import Floats


class EventGroup:
    """Brian2 generates and runs all of the model's code; the caller says when, and on which."""

    def __init__(self, population: Population, closed_forms: bool, clock: Any) -> None:
        self.population = population
        self.model = model = population.model
        self.closed = has_closed_form(model) and (closed_forms or not model.odes)
        self.watched = watches_odes(model)
        self.latency = population.evaluate(model.latency)
        self.pause = population.evaluate(model.refractory_time)
        self.free_at = np.full(population.size, np.inf)
        """When each refractory element is free again."""
        self.crossing = np.full(population.size, np.inf)

        held = text.held_in(model)
        rules = {
            f"port_{port}": text.statements_text(rule, _with_weight, held)
            for port, rule in model.on_spike.items()
        }
        rules["fire"] = text.statements_text(model.reset)
        if model.on_event:
            rules["settle"] = text.statements_text(model.on_event, guarded=held)
        self.group = brian2.NeuronGroup(
            population.size,
            text.equations_text(model) + self._own_variables(),
            method=text.state_updater(model, f"{OWN}step", self.closed),
            # A refractory period that never ends by Brian2's clock: `free` is set directly.
            refractory="1 > 0" if held else False,
            threshold="False" if held else None,
            events=dict.fromkeys(rules, "False"),
            clock=clock,
            namespace=text.NAMESPACE,
            name=f"nodes_{model.name}*",
        )
        self._code = OnDemand(self.group)
        population.assign_to(self.group)
        for event, rule in rules.items():
            self.group.run_on_event(event, rule)
        self._survey = self._code.statements(self._survey_text())
        self.free = self._array("not_refractory") if held else np.ones(population.size, bool)
        self.weight, self.margin = self._array(f"{OWN}w"), self._array(f"{OWN}margin")
        self.met, self.wait = self._array(f"{OWN}met"), self._array(f"{OWN}wait")
        self.released = self._array(f"{OWN}released")
        """Whether a refractory condition has ceased to hold."""
        self.release_margin = self._array(f"{OWN}release_margin")
        self.step = self._array(f"{OWN}step")
        self.levels = {name: self._array(f"{OWN}out_{name}_0") for name in model.outputs}
        self.variables = {n: self._array(brian_name(n)) for n in (*model.states, *model.inputs)}
        if isinstance(model, WiredModel):
            self._couple(model)

    def _couple(self, model: WiredModel) -> None:
        def code(prefix: str, texts: Sequence[str]) -> tuple[Any, list[Any]]:
            lines = [f"{OWN}{prefix}{k} = {text.expression_text(t)}" for k, t in enumerate(texts)]
            arrays = [self._array(f"{OWN}{prefix}{k}") for k in range(len(texts))]
            return self._code.statements("\n".join(lines)) if lines else lambda: None, arrays

        self.offer, self.offers = code("offer", model.offers)
        slopes = [model.declarations[name].text for name in model.odes]
        self._find_slopes, self._slopes = code("slope", slopes)
        self._held = np.isin(model.odes, model.held)[:, None]

    def slopes(self) -> Floats:
        """Those of a wired group's ODE variables, a row for each."""
        self._find_slopes()
        slopes = np.reshape(self._slopes, (-1, self.population.size))
        return np.where(self._held & ~self.free, 0.0, slopes)

    def integrate(self, step: float | Floats) -> None:
        """Run the state updater once."""
        self.step[:] = step
        self._code.integrate()

    def apply(self, event: str, elements: Integers) -> None:
        """Run the reset ("fire") or a port's rule ("port_" and its name) on distinct elements."""
        self._code.apply(event, elements)

    def settle(self, elements: Sequence[int]) -> None:
        """Run the model's `on_event` on the elements that something has happened to."""
        if self.model.on_event and elements:
            self.apply("settle", np.unique(elements))

    def survey(self) -> None:
        """Bring `levels`, `met`, `released`, and `wait` or the margins up to date."""
        self._survey()

    def _array(self, name: str) -> Any:
        return array_of(self.group, name)

    def _own_variables(self) -> str:
        units = {"w": "1", "step": "second", "met": "1", "wait": "second", "margin": "1"}
        units |= {"released": "1", "release_margin": "1"}
        for name, level in self.model.outputs.items():
            units[f"out_{name}_0"] = text.unit_of(self.model, level)
        if self.model.is_wired:  # The code that sets these does not check units.
            units |= {f"offer{k}": "1" for k in range(len(self.model.offered))}
            units |= {f"slope{k}": "1" for k in range(len(self.model.odes))}
        return "".join(f"{OWN}{name} : {unit}\n" for name, unit in units.items())

    def _survey_text(self) -> str:
        model = self.model
        values = {f"out_{name}_0": level for name, level in model.outputs.items()}
        lines = [f"{OWN}{name} = {text.expression_text(value)}" for name, value in values.items()]
        lines.append(f"{OWN}met = {text.expression_text(model.threshold or '0')}")
        conditions = conditions_of(model)
        lines += [f"{OWN}released = {text.expression_text(over)}" for over in conditions[1:]]
        if self.watched and self.closed:
            lines.append(f"{OWN}wait = {text.expression_text(model.next_crossing or '')}")
        elif self.watched:
            for name, condition in zip(("margin", "release_margin"), conditions, strict=False):
                lines.append(f"{OWN}{name} = {text.expression_text(margin_of(condition, model))}")
        return "\n".join(lines)


def _with_weight(name: str) -> str:
    return f"{OWN}w" if name == "w" else brian_name(name)
