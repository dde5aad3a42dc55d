"""Supervised prediction of one column of any table from its other columns."""
