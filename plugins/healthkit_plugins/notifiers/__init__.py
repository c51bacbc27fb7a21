"""The notifiers. Each only sends; retries, fallbacks and the ledger are the core's."""
