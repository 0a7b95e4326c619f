"""Structured SSA over exact integers and vectors."""
