# An ablation of sndrls_box: spatial fuzzy c-means alone.
defaults: [sndrls_box, _self_]

name: sndrls_spatial_fcm
parameters: {neutrosophic: false, level_set_iterations: 0}
