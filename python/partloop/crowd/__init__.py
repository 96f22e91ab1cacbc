"""Asking people, or their stand-ins, for labels."""
