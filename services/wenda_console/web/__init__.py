"""The request context, authorization, error handling, translation and rendering for all routes."""
