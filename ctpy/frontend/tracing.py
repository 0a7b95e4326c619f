"""The tracer with all its rules. Each module here adds its own to the tables of `model.rules`."""

from ctpy.frontend.boundary import externs, typed_calls
from ctpy.frontend.boundary.entry import trace
from ctpy.frontend.library import (
    builtin_functions,
    copy_module,
    functools_module,
    inspect_module,
    instructions,
    intrinsics,
    operator_module,
    re_module,
    records,
    support,
)
from ctpy.frontend.objects import (
    arrays,
    descriptors,
    dicts,
    enums,
    exceptions,
    formats,
    grids,
    hexadecimal,
    instances,
    integers,
    iterators,
    lists,
    packing,
    pieces,
    ranges,
    searching,
    sequences,
    sets,
    structs,
    text,
    types,
    vectors,
)
from ctpy.frontend.plain import compare_digest, contexts, getters
from ctpy.frontend.state.plan import Shortcuts
from ctpy.frontend.syntax import (
    class_statement,
    comprehensions,
    expressions,
    generators,
    handlers,
    statements,
    targets,
)

__all__ = ["Shortcuts", "trace"]
