# An ablation of sndrls_box: fuzzy c-means alone.
defaults: [sndrls_box, _self_]

name: sndrls_fcm
parameters: {neutrosophic: false, spatial_power: 0, level_set_iterations: 0}
