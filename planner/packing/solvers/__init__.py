"""Adapters that minimise an objective over a `linear.Model`. Each imports its library, so import it late."""
