"""Text PDFs: recovering the lines of a paper from the positions of its characters and figures."""
