"""Idiom sense clustering (Absar): which idioms mean the same, in any language?"""
