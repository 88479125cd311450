"""The hidden Markov model that every kind of ground shares: moves between waypoints, and their decoding."""
