# sndrls within a box around each nodule.
defaults: [sndrls, _self_]

name: sndrls_box
prompt_kind: box
