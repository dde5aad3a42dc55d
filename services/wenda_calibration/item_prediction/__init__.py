"""Prediction of the statistics of uncalibrated items from the other items in their bank."""
