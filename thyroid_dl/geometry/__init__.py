"""Scans, their labels and their geometry."""
