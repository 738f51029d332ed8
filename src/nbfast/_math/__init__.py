"""The formulas, as plain functions on arrays, under their textbook names."""
