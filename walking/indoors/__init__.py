"""Walks in buildings, from Wi-Fi scans: one model, with its radio map, waypoints and floor plans."""
