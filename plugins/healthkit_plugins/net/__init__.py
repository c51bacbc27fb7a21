"""What the kinds and notifiers that use the network share."""
