"""What a fitted model knows, and how two such states are added up."""
