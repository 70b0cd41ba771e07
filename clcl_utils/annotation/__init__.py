"""Raw text in, findings out."""
