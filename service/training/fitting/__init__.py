"""A path of coefficients for each candidate, in each split."""
