"""streamminer beside its peers. `benchmarks/run` starts it; docs/benchmarks.md has the method."""
