"""Programs that the benchmarks start, each in the environment that has its library."""
