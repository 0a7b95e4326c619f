"""Analyses and rewrites of the IR. `ctpy.pipeline` lists them in order."""
