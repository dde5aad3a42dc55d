"""Neural IRT: amortized estimation of θ, a, b and c by MLP ensembles that are trained on simulated exams."""
