"""Text classification that maps a mail to FAQ entries. It uses no database, bus or settings."""
