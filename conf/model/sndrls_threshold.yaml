# An ablation of sndrls_box: Otsu's threshold alone.
defaults: [sndrls_box, _self_]

name: sndrls_threshold
parameters: {start: threshold, level_set_iterations: 0}
