"""Receives mail by SMTP, LMTP and IMAP, stores it durably, and then parses, matches and triages it."""
