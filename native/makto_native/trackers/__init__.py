"""Sends a run's metrics to an experiment tracker. Each tracker's module needs only that tracker's client."""
