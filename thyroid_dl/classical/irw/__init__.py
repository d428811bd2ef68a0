"""Iterative random walks on a forest's seeds (Poudel's thesis, chapter B)."""
