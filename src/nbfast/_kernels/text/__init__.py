"""From messages to numbered tokens and n-grams, and to their scores."""
