"""One adapter per peer. Each takes a problem and returns its predictions."""
