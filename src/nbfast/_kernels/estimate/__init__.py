"""From counts to bins."""
