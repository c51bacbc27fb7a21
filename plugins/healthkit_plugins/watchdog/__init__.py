"""What a check can do about a failure: capture diagnostics, then restart."""
