"""Stores and tests a mailbox that is configured in the console, and applies it to the running service."""
