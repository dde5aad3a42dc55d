"""Authentication of users and API tokens, and their access to banks."""
