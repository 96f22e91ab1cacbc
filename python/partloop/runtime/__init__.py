"""Parallel maps, threads, memory limits, progress and safe writing of files."""
