"""Learning a kernel's hyperparameters from the training rows.

`learner` has the two entry points. Each takes rows from `sample` and a search space from `starts`, builds the objective
of `leave_one_out` or `likelihood` on them, and passes that to `optimiser`. Both objectives factor and differentiate a
`covariance`. `relevance` names and ranks the values that were found.
"""
