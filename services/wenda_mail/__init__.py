"""Answers support mail from a FAQ."""
