"""Walks Python source: evaluates what is known, and emits IR for the rest."""
