"""Notebook support: profiles, the notebook context, output protection and the headless runner."""
