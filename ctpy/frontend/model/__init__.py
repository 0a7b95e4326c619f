"""Python's data model: calls, attributes, operators and iteration, for any kind of value."""
