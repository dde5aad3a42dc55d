"""Tabu search with adaptive penalty weights, compiled by numba."""
