"""Word documents: reading numbered questions, and writing item text."""
