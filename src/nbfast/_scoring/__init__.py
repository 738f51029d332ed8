"""From estimates to answers: the compiled model, and everything that reads it."""
