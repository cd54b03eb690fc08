"""Runs other people's code for makto: environments and agents.

It may run in a user's own Python, so it needs nothing but the standard library.
"""
