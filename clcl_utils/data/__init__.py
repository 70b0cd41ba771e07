"""The two tables, the corpora, and how they are split."""
