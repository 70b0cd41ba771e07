"""Lemmas, languages, and locating an expression in a text."""
