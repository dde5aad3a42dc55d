"""Pages on which support leads maintain the FAQ."""
