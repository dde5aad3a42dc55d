"""The request language, and the responses of the assembly service."""
