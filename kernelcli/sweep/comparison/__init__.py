"""Several methods on several data sets: `entrants` lists them, `running` scores them, and `table` judges."""
