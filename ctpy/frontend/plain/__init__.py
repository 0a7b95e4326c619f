"""Built-ins and library functions as plain Python, which is traced like a user's code."""
