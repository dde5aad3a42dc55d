"""The database: connections, transactions, retries, leases and the runtime's own tables."""
