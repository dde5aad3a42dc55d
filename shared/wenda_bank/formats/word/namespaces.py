"""The XML namespaces of a Word document, in the Clark notation that lxml uses for tag prefixes."""

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"  # WordprocessingML.
M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"  # Office Math (OMML).
R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"  # Relationships.
