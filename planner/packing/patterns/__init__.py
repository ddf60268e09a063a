"""Column generation over what one bin can hold (models/patterns.md)."""
