"""Delivers events from the outbox to their handlers, with or without a broker."""
