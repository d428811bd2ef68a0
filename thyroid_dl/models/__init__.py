"""Segmenters as LightningModules: networks, baselines and floors."""
