"""Conversations and customers: state transitions, agents' actions, queries, search and reports."""
