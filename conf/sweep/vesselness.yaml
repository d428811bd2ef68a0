model: vesselness
model.radii_mm: [[1.8, 2.2, 2.8], [2.2, 2.8, 3.6], [2.8, 3.6, 4.4]]
