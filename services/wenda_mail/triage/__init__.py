"""Decides whether a mail is answered, escalated or ignored. Uses no database, bus or settings."""
