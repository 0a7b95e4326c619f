"""Loads libraries and calls them: arguments, the cache and protected memory."""
