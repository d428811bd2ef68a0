defaults: [base, _self_]

_target_: thyroid_dl.data.sources.tg3k.TG3K
root: null
