"""healthkit plugins for watching backups."""
