"""The search strategies. Each module has `is_applicable(solvers, config)` and `run`."""
