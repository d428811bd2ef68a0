_target_: thyroid_dl.data.augmentation.Augmentation
