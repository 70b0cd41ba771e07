"""Tokenization, batches, pooling, and the packed and padded encoder backends."""
