"""The arithmetic that X25519 and Ed25519 share. Their curves are two forms of one group."""
