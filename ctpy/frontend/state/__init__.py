"""The journal, forks, merges and loops: what a trace keeps, whatever the program means."""
