"""Built-ins and library functions as plain Python, which is traced like a user's code."""

from ctpy.language.stand_ins import provide

provide("ctpy.frontend.plain.base64_module", "base64")
provide("ctpy.frontend.plain.binascii_module", "binascii")
provide("ctpy.frontend.plain.bytes_io", "_io")
provide("ctpy.frontend.plain.ctypes_module", "ctypes")
provide("ctpy.frontend.plain.deque", "collections")
provide("ctpy.frontend.plain.itertools_module", "itertools")
provide("ctpy.frontend.plain.re_module", "re")
provide("ctpy.frontend.plain.text", "builtins")
provide("ctpy.frontend.plain.zlib_module", "zlib")
