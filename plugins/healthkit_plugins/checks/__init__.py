"""The kinds of check: a module or a folder for each."""
