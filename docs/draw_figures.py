"""Redraw the plots of the calibration and SLIF pages."""

from pathlib import Path

import spikesmith as ss
from spikesmith.slif_report import transistor_figure

IMAGES = Path(__file__).parent / "images"

# Three pairs: too close, inside the window, and too far apart.
pairs = ss.Stimulus({"in": [0.5e-3, 0.9e-3, 6e-3, 7.3e-3, 12.5e-3, 15e-3]})
engines = ss.make_engine("numba"), ss.make_engine("ngspice")
figure = ss.compare(ss.design_slif(1e-3, 1.7e-3), pairs, 19e-3, *engines, record=["out.v"]).plot()
membrane, raster = figure.axes
membrane.plot(pairs.spikes["in"], [-0.025] * 6, "k^", markersize=5)
membrane.set_ylabel("Membrane")
figure.set_size_inches(9, 2.9)
ss.save_figure(figure, IMAGES / "agreement.png")
ss.save_figure(transistor_figure()[0], IMAGES / "slif.png")
