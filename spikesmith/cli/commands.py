"""The table of commands. A command's module is imported only when the command is called."""

GROUPS = {
    "ist": "Inter-spike-timing filters.",
    "wur": "Wake-up receivers.",
    "xor": "The noisy analog XOR network.",
    "evolve": "Evolved spiking networks.",
}

# Words on the command line, `module:function` under spikesmith.cli, and one line of help.
# fmt: off
COMMANDS: list[tuple[str, str, str]] = [
    ("ist curve", "slif:curve", "Peak voltage of the paper's SLIF against spike interval."),
    ("ist inverse", "slif:inverse", "The paper's SLIF for a wanted interval and width."),
    ("ist figures", "slif:figures", "Regenerate the SLIF paper's figures and test its claims."),
    ("run", "run:run", "Run a network on equations, transistors or both."),
    ("compare", "compare:compare", "Run a network on two engines, and show where they part."),
    ("variation", "variation:variation", "Corners, temperature, supply, mismatch, yield and trim."),
    ("export", "run:export", "Write a network as a self-contained ngspice deck."),
    ("layout", "layout:layout", "Draw a network as a chip, check it and extract it."),
    ("energy", "run:energy", "Split the energy of a run by cause."),
    ("calibrate", "cells:calibrate", "Fit models to the cells, or to your own, in ngspice."),
    ("neuron", "cells:neuron", "A neuron's f-I curve, energy per spike and static power."),
    ("ist design", "cells:design", "Size a filter of cells for a window of intervals."),
    ("evolve train", "evolve:train", "Evolve a network for a task."),
    ("evolve run", "evolve:run", "Feed bits to an evolved network."),
    ("evolve score", "evolve:score", "Measure an evolved network's accuracy, energy and yield."),
    ("evolve tables", "evolve:tables", "Regenerate the published tables of the identity task."),
    ("xor grid", "xor:grid", "Count output spikes over a grid of inputs, as NEST does."),
    ("xor paper", "xor:paper", "Regenerate the paper's figures and check its claims."),
    ("xor search", "xor:search", "Search the five-neuron circuit for the best accuracy."),
    ("xor cells", "xor:cells", "Build the circuit from cells: accuracy, energy and yield."),
    ("xor score", "xor:score", "Score a saved XOR network on any engine."),
    ("demo", "demo:demo", "Wake a receiver on equations and transistors; write a report."),
    ("wur design", "wur:design", "Design the receiver for one of 64 addresses."),
    ("wur learn", "wur:learn", "Make a receiver for a frame in a recording."),
    ("wur detect", "wur:detect", "Run a receiver on a recording or a pipe."),
    ("wur transmit", "wur:transmit", "Write a receiver's packet as an IQ file."),
    ("wur evaluate", "wur:evaluate", "Misses, false wakes and latency, beside correlators."),
]
# fmt: on
