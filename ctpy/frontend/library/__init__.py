"""Rules for built-in functions and for ctpy's own operations."""
