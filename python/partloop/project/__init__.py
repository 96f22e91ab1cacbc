"""A project on disk: its settings, its store, and what can be read from it or added to it."""
