"""What all six classes share: the state, its updates, scoring, the file and the public methods."""
