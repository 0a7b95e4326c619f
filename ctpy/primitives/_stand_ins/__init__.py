"""What the tracer follows in place of `hashlib` and `hmac`. Importing this registers all of it."""

from ctpy.primitives._stand_ins import blake2_objects, hashlib_module, hmac_module

__all__ = ["blake2_objects", "hashlib_module", "hmac_module"]
