"""Names that a type checker accepts in an annotation, with any subscript, and reads as `Any`.

`Bytes[32]` is no type in Python's own system. mypy would allow it of a variable of type `Any`, but
pyright allows no variable in an annotation. Both allow what a module's `__getattr__` gives.
"""

from typing import Any

def __getattr__(name: str) -> Any: ...
