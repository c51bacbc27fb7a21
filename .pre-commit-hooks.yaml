- id: healthkit-lint
  name: healthkit lint
  description: Find shell probes that discard their output and trust the exit code.
  entry: healthkit lint --
  language: python
  types: [shell]
