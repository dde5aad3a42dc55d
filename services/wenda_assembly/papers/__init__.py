"""Turns selected items into papers: their order, their sections and their answer keys."""
