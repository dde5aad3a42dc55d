"""Automated test assembly: selects the forms of an exam from an item bank."""
