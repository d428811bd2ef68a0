# An ablation of sndrls_box: the level set alone, grown from the box's middle with the values of figure 6d.
defaults: [sndrls_box, _self_]

name: sndrls_level_set
parameters: {start: middle, time_step: 2, length_weight: 5, balloon: -1.5, level_set_iterations: 100}
