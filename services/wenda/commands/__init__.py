"""The commands, in a module for each group.

A service's `api` imports on use, and commands import other slow modules when they run, so start-up is fast.
"""
