"""From an output to a verdict. Everything here is a pure function."""
