"""Walks on trails, from elevation and direction."""
