"""Clients for the IMAP mailbox, the SMTP relay and the OAuth provider."""
