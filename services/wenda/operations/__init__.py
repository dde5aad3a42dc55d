"""Backups, diagnostics, system status, health routes and periodic tasks."""
