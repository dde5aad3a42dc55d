"""Parses raw mail into its sender, headers and reply text. Uses no database, bus or settings."""
