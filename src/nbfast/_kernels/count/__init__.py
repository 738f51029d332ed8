"""Updates of counts and moments, and the counts of pairs and ferns."""
