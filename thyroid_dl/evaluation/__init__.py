"""Scores, their uncertainty, and measurements of masks."""
