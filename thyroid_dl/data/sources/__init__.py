"""One module per layout on disk. A source only lists cases."""
