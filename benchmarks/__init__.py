"""Measures irlens beside its peers: `python -m benchmarks`, from the project's folder."""
