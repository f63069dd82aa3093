"""Full studies and timings: `python -m benchmarks NAME`."""
