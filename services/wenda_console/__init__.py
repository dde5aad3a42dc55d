"""Web pages for the team, the rating page for customers, and the HTTP API for an LMS."""
