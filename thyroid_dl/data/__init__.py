"""Sources, splits, augmentation and the one DataModule."""
