"""From rows to a state: the steps of a fit, wherever the rows lie, and updates."""
