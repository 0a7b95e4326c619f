"""The binary contract between compiled bodies, their wrapper, the verifier and callers."""
