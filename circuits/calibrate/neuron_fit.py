from circuits.calibrate.neuron import measure_neuron


def fit_neuron(bench):
    return measure_neuron(bench), []
