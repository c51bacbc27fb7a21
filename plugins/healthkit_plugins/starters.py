"""For a plugin's `starter()`: its part of the file that `healthkit init` writes."""


def commented_out(heading: str, table: str) -> str:
    """Comments that explain start with `##`, so that a table is turned on by deleting each `# `."""
    return f"## {heading}\n" + "".join(f"# {line}\n" for line in table.splitlines())
