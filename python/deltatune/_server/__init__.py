"""`deltatune serve`. Each protocol's module translates to a `Query`, and back from its `Piece`s."""
