# For a generator, which learns to draw whatever is done to its pictures.
_target_: thyroid_dl.data.augmentation.Augmentation
mirror: true
