"""The passes that fold all that ranges and linear facts decide, in order."""

from ctpy.passes.optimise.decide_inequalities import decide_inequalities
from ctpy.passes.optimise.remove_dead_code import remove_dead_code
from ctpy.passes.optimise.simplify import simplify

TIDY = (remove_dead_code, decide_inequalities, simplify, remove_dead_code)
