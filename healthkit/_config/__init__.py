"""Reading a configuration, and saying everything that is wrong with it."""
