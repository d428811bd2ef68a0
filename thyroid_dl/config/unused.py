"""The keys of a training's config that have no effect beside its other keys."""

from thyroid_dl.config.instantiation import locate
from thyroid_dl.config.keys import Config


def unused_keys(config: Config) -> dict[str, str]:
    """Why each key, or all below it, does nothing here. A user who sets one is told so."""
    model, trainer = config["model"], config["trainer"]
    kind, name = locate(model, "model"), model["name"]
    if not kind.takes_gradients:
        groups = ("trainer", "augment", "loss", "optimizer", "scheduler", "callbacks", "data.batch_size")
        unused = dict.fromkeys(groups, f"{name} trains no network")
        if "deep" in model and "deep" not in model["features"]:
            unused |= dict.fromkeys(("model.view", "model.deep"), "model.features has no deep")
        return unused
    unused = {
        "trainer.logger": "logger= chooses the loggers",
        "trainer.enable_checkpointing": "a run always keeps its checkpoints",
        "trainer.use_distributed_sampler": "each process takes its own samples already",
    }
    unused |= dict.fromkeys(kind.fixed_parts, f"{name} has its own")
    if trainer["max_epochs"] is not None:
        unused["trainer.samples"] = "trainer.max_epochs sets the length. Set that to null"
    if "lr" in (config["optimizer"] or {}):
        unused["model.learning_rate"] = "this optimiser has its own lr"
    if not model.get("averaging_share"):
        unused["model.averaging_from"] = "model.averaging_share is 0"
    view = model.get("view", {})
    if view.get("size"):
        unused["model.view.voxels"] = "model.view.size is given"
    if not view.get("close_ups"):
        unused["model.view.close_up_weight"] = "model.view.close_ups is false"
    network = model.get("network", {})
    if "frozen_stages" not in network or not (network.get("pretrained") or network.get("weights")):
        keys = (
            "encoder_rate_share",
            "network.frozen_stages",
            "network.frozen_depthwise",
            "network.adapter_rank",
        )
        unused |= {f"model.{key}": "the network has no pretrained encoder" for key in keys}
    return unused
