name: mean_mask
_target_: thyroid_dl.models.mean_mask.MeanMask
labels: null
