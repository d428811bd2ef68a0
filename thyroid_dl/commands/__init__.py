"""One thin module per command: config in, files and a result out."""
