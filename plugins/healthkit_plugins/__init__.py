"""The plugins that come with healthkit. They use the public API alone, as anyone else's do."""
