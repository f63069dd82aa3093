"""Self-contained HTML reports. All text is escaped, and figures are embedded."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from behavioral.files import write_atomic
from behavioral.plotting import figure_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report:
    """A page built from the top down: `Report("Title").text("...").figure(f, "...").save(path)`."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> Self:
        return self._add("heading", text=text)

    def text(self, text: str) -> Self:
        return self._add("text", text=text)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Self:
        return self._add("table", header=header, rows=list(rows))

    def figure(self, figure: Figure, caption: str) -> Self:
        image = base64.b64encode(figure_bytes(figure)).decode("ascii")
        return self._add("figure", image=image, caption=caption)

    def html(self) -> str:
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("spikesmith"), autoescape=True, trim_blocks=True
        )
        return templates.get_template("report.html").render(title=self.title, blocks=self._blocks)

    def save(self, path: str | Path) -> Path:
        write_atomic(path, self.html())
        return Path(path)

    def _add(self, kind: str, **content: object) -> Self:
        self._blocks.append({"kind": kind, **content})
        return self
