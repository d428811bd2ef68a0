"""The classical methods, as plain functions on arrays."""
