"""Models of the errors: weights, autoregression, robust weights and variance."""
