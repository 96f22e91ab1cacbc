"""Asking people for boxes."""
