"""Times narrowcast beside the memory limit and its peers. `benches/run` starts it."""
