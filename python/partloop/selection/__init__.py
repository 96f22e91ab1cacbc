"""Choosing which photos to ask about."""
