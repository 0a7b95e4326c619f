"""Statements and expressions: only Python's order of evaluation."""
