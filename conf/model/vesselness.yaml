name: vesselness
_target_: thyroid_dl.models.vesselness.Vesselness
labels: [carotid]
radii_mm: [2.2, 2.8, 3.6]
assumed_width_mm: 45.0  # Of a picture with no spacing.
