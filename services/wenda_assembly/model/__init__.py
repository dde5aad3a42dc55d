"""Compiles a bank and a request to an integer program."""
