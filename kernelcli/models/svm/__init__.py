"""Support vector machines: each poses quadratic programs for solvers/qp."""
