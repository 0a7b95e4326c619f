"""Passes that run independent work in the lanes of the vector unit."""
