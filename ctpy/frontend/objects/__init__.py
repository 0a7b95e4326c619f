"""The kinds of value, each with the rules for its built-in methods."""
