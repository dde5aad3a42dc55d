"""Item response theory (IRT) by marginal maximum likelihood. The entry point is `estimation.fit_items`.

Array shapes in this package use these axes:

    candidates  the rows of the score matrix
    items       its columns
    categories  an item's scores 0, 1, ..., step_count, padded to the largest count in the test
    nodes       the quadrature nodes on the ability scale θ
    parameters  an item's slope, one value for each step, and its guessing parameter
"""
