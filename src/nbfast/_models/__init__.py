"""The six classes: settings over shared statistics and tables."""
