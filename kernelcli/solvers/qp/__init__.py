"""The quadratic programs of support vector machines. `precision.solve` is the way in."""
