"""The names of the mail service's status flags. They are stored, so their values must not change."""

REPLIES_HELD = "replies held"  # Set by a restore, until an operator releases or discards the replies.
MAILBOX_FAILING = "mailbox failing"
RELAY_FAILING = "relay failing"
FAQ_FAILING = "faq failing"
