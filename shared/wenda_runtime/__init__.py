"""Infrastructure for all services: events, the bus, the database, settings, errors, logs and table files."""
