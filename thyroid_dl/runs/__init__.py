"""The run folder: building models from configs, and writing and loading them."""
