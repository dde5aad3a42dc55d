"""The `wenda` command, and the composition root of the services."""
