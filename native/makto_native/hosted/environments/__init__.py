"""Plays many games of one Python environment in one process."""
