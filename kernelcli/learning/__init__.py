"""Learning a kernel's hyperparameters from the training rows.

`learner` and `model_optimize` are the entry points. Each takes rows from `sample` and a search space from `starts`,
builds the objective of `leave_one_out` or `likelihood` on them, and passes that to `optimiser`. Both objectives factor
and differentiate a `covariance`. `relevance` names and ranks the values that were found.

The entry points need SciPy, so they are imported only when they are used. `result` and `remembering` do not.
"""
