"""What a run folder from someone else may ask to have built."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from thyroid_dl.errors import InputError
from thyroid_dl.runs.build import locate
from thyroid_dl.runs.keys import Config

_OWN_PACKAGES = (
    "thyroid_dl.models.",
    "thyroid_dl.networks.",
    "thyroid_dl.classical.",
    "thyroid_dl.data.",
)
_MONAI_NETWORKS = {
    f"monai.networks.nets.{name}"
    for name in (
        "AttentionUnet",
        "BasicUNet",
        "BasicUNetPlusPlus",
        "DynUNet",
        "SegResNet",
        "SwinUNETR",
        "UNETR",
        "UNet",
        "VNet",
    )
}


def refuse_foreign_code(config: Config, path: Path) -> None:
    """Allow only this package's own classes and MONAI's plain segmentation networks."""
    for key, spec in _specs(config, ""):
        target = spec["_target_"]
        if not isinstance(target, str) or not (target in _MONAI_NETWORKS or _is_own_class(spec, key)):
            raise InputError(
                f"{path} asks to run {target}, which is not on the list of safe classes. "
                "If you trust whoever made the run, pass trust=true."
            )
        if ":" in str(spec.get("encoder", "")):
            raise InputError(
                f"{path} takes its encoder's definition from elsewhere. If you trust it, pass trust=true."
            )


def _is_own_class(spec: Config, key: str) -> bool:
    target = spec["_target_"]
    # The name is checked before anything is imported. The class must then be defined under that very name,
    # since a module's attributes also lead to all that it imports.
    if not target.startswith(_OWN_PACKAGES) or "._" in target:
        return False
    found = locate(spec, key)
    return isinstance(found, type) and f"{found.__module__}.{found.__name__}" == target


def _specs(node: Any, key: str) -> Iterator[tuple[str, Config]]:
    if isinstance(node, dict):
        if "_target_" in node:
            yield key, node
        for name, value in node.items():
            yield from _specs(value, f"{key}.{name}".lstrip("."))
