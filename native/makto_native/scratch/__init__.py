"""Models that start from nothing."""
