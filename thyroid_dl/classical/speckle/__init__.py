"""Narayan et al.: the organs of the neck by speckle patch similarity and local phase."""
