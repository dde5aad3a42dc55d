"""Estimates item statistics and IRT parameters from graded results."""
