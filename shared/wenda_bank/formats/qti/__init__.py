"""IMS QTI: version 1.2 in the dialect of Canvas, and versions 2.1 and 2.2."""
