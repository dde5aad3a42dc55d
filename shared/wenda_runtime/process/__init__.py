"""Runs services in the main process, and computations in worker processes."""
