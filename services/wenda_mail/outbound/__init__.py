"""Renders, composes and sends replies."""
