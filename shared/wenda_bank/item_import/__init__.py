"""Imports question files into stored banks."""
