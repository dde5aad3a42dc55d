"""Exact and heuristic solvers. They depend only on `AssemblyProblem`, not on requests or banks."""
