"""Choosing nodes: one search for right-sizing and for consolidating, which has nothing to buy."""
