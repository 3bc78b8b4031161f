"""Paths for any smooth, convex loss, by proximal Newton steps. Each step is a squared-loss problem.

The costly part is a pass over the rows, for the gradient. So many paths, called lanes, go from point to point together,
and one pass serves them all. Only the gradient has to be exact: a Hessian is kept until its staleness has cost as much
as a new one would, and the first step to a new point starts from an extrapolation of the last three.
"""
