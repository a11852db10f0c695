"""The low-rank solver: a feature map, the moments of the rows in it, and ridge regression."""
