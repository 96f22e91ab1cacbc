"""The owner's page: `site` serves it, `workspace` holds the open project, and `routes` answers its calls."""
