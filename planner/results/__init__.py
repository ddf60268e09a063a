"""The results that commands return and users store."""
