"""One check from its lock to its result; then the record, events and their delivery."""
