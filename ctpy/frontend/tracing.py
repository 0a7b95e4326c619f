"""The tracer with all its rules. Each module here adds its own to the tables of `model.rules`."""

from ctpy.frontend.boundary import extern_calls, typed_calls
from ctpy.frontend.boundary.entry_point import trace
from ctpy.frontend.library import (
    builtin_functions,
    copy_module,
    functools_module,
    generated_methods,
    inspect_module,
    instruction_choice,
    operation_rules,
    operator_module,
    patterns,
    support,
)
from ctpy.frontend.objects import (
    array_methods,
    byte_conversions,
    descriptors,
    dicts,
    enums,
    exceptions,
    formatting,
    grids,
    hexadecimal,
    instances,
    integers,
    iterators,
    lists,
    pieces,
    real_objects,
    searching,
    sequences,
    sets,
    spans,
    struct_instances,
    text,
    vector_operators,
)
from ctpy.frontend.plain import compare_digest, contexts, getters
from ctpy.frontend.state.plan import Shortcuts
from ctpy.frontend.syntax import (
    assignment,
    class_statement,
    comprehensions,
    expressions,
    generators,
    handlers,
    statements,
)

__all__ = ["Shortcuts", "trace"]
