"""Operations on banks that the pages and the HTTP API share."""
