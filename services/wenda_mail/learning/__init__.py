"""Online learning of the matcher from agents' labels, customers' ratings and archived mail."""
