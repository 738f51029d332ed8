"""The models' arguments once they are checked, as frozen dataclasses."""
