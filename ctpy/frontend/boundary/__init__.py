"""Where annotations apply: parameters, results, and calls of ctpy functions and externs."""
