"""The permutation test that `mmd` and `hsic` share.

Both statistics are quadratic forms vᵀKv, in which v is a centred function of what the rows are tested against: their
sample, or their target. A permutation changes only v, so all permutations together are one matrix product with K.
"""
