"""The third stage: gaps, splits and folds, then imputation, scaling and one-hot encoding."""
