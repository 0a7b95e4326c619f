"""The types and operations of the language, as plain CPython runs them."""
