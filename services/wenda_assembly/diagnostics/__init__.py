"""Verifies solutions, and explains results to teachers."""
