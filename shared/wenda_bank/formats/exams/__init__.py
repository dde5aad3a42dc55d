"""Writes an issued exam as files: papers, keys, score sheets and tables of specifications."""
