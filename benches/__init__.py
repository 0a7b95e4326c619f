"""Benchmarks. `python -m benches` runs them all, and `python -m benches --list` names them."""
