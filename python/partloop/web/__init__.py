"""The one server, and the pages that it serves."""
