"""Pages for agents and support leads: conversations, customers, the mailbox and reports."""
