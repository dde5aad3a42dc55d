"""Stores the results of sittings, and keeps the bank's statistics a pure function of them."""
