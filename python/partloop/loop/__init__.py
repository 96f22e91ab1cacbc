"""The loop: a project on disk, and the rounds that improve its model."""
