"""A MONAI UNet in a Lightning loop, as users write it: from scratch, at 256 pixels, with mirroring."""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch
from monai import transforms
from monai.data import CacheDataset, DataLoader
from monai.losses import DiceCELoss
from monai.metrics import compute_dice
from monai.networks.nets import UNet
from PIL import Image
from pytorch_lightning.callbacks import ModelCheckpoint
from torch.nn import functional as F

SIZE, BATCH = (256, 256), 8
BOTH = ("image", "label")


class Stock(pl.LightningModule):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.network = UNet(
            2, 1, classes, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2, norm="batch"
        )
        self.loss = DiceCELoss(to_onehot_y=True, softmax=True)

    def training_step(self, batch: dict, index: int) -> torch.Tensor:
        return self.loss(self.network(batch["image"]), batch["label"])

    def validation_step(self, batch: dict, index: int) -> None:
        found = self.network(batch["image"]).argmax(1, keepdim=True)
        self.log("dice", compute_dice(found > 0, batch["label"] > 0).nanmean(), batch_size=len(found))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 1e-3)


def loader(raw: Path, cases: list[str], is_training: bool) -> DataLoader:
    steps = [
        transforms.LoadImaged(BOTH, ensure_channel_first=True, reader="PILReader", reverse_indexing=False),
        transforms.Resized(BOTH, SIZE, mode=("area", "nearest")),
        transforms.NormalizeIntensityd("image"),
        *[transforms.RandFlipd(BOTH, prob=0.5, spatial_axis=1)] * is_training,
        transforms.EnsureTyped(BOTH, track_meta=False),
    ]
    files = [{"image": raw / f"imagesTr/{c}_0000.png", "label": raw / f"labelsTr/{c}.png"} for c in cases]
    cached = CacheDataset(files, transforms.Compose(steps), progress=False)
    return DataLoader(
        cached, batch_size=BATCH, shuffle=is_training, num_workers=4 * torch.cuda.is_available()
    )


def segment(network: torch.nn.Module, pixels: np.ndarray) -> np.ndarray:
    device = next(network.parameters()).device
    small = F.interpolate(
        torch.tensor(pixels, dtype=torch.float32, device=device)[None, None], SIZE, mode="area"
    )
    with torch.inference_mode():
        logits = F.interpolate(network((small - small.mean()) / small.std()), pixels.shape, mode="bilinear")
    return logits[0].argmax(0).byte().cpu().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--images", type=int, required=True)
    options = parser.parse_args()
    pl.seed_everything(options.seed)
    (split,) = json.loads((options.raw / "splits_final.json").read_text())
    model = Stock(len(json.loads((options.raw / "dataset.json").read_text())["labels"]))
    epochs = max(1, round(options.images / len(split["train"])))
    best = ModelCheckpoint(options.output, monitor="dice", mode="max")
    trainer = pl.Trainer(
        max_epochs=epochs,
        check_val_every_n_epoch=min(5, epochs),
        devices=1,
        callbacks=[best],
        logger=False,
        enable_progress_bar=False,
    )
    trainer.fit(model, loader(options.raw, split["train"], True), loader(options.raw, split["val"], False))
    trained_at = time.time()

    model.load_state_dict(torch.load(best.best_model_path)["state_dict"])
    network, seconds = model.network.eval().to(trainer.strategy.root_device), []
    for path in sorted(options.raw.glob("imagesTs/*.png")):
        pixels, started = np.asarray(Image.open(path)), time.perf_counter()
        mask = segment(network, pixels)
        seconds.append(time.perf_counter() - started)
        Image.fromarray(mask).save(options.output / path.name.replace("_0000", ""))
    facts = {
        "trained_at": trained_at,
        "images": epochs * len(split["train"]),
        "latency": statistics.median(seconds),
    }
    (options.output / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main()
