"""A U-Net in a loop of one's own, as a careful user writes it, for a given time.

`smp` is segmentation-models-pytorch's on an ImageNet ResNet-18, and `monai` is MONAI's from random weights.
"""

import argparse
import json
import math
import statistics
import time
from collections import Counter
from pathlib import Path

import albumentations as A
import cv2
import numpy as np
import torch
from torch.nn import functional as F

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
SIZE, BATCH = 256 if GPU else 160, 8
VALIDATIONS = 5 if GPU else 1  # On a CPU, five would take a third of a short training.
AUGMENT = A.Compose(
    [
        A.HorizontalFlip(),
        A.Affine(scale=(0.7, 1.4), rotate=(-20, 20), translate_percent=(-0.1, 0.1), p=0.9),
        A.GridDistortion(num_steps=4, distort_limit=0.25, p=0.3),
        A.RandomGamma((67, 150)),
        A.OneOf([A.GaussianBlur(sigma_limit=(0.4, 1)), A.Sharpen(method="gaussian")], p=0.25),
        A.MultiplicativeNoise((0.8, 1.2), elementwise=True, p=0.25),
    ]
)


def clock() -> float:
    """On a CPU, the time that it would have taken with the cores to itself."""
    return time.perf_counter() if GPU else time.process_time() / torch.get_num_threads()


def build(name: str) -> torch.nn.Module:
    if name == "monai":
        from monai.networks.nets import UNet

        return UNet(2, 1, 1, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2, norm="batch")
    import segmentation_models_pytorch as smp

    return smp.Unet("tu-resnet18.a1_in1k", encoder_weights=True, in_channels=1)


def read(path: Path, interpolation: int = cv2.INTER_AREA) -> np.ndarray:
    return cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (SIZE, SIZE), interpolation=interpolation)


def pairs(raw: Path, cases: list[str]) -> list[tuple[np.ndarray, np.ndarray]]:
    return [
        (read(raw / f"imagesTr/{case}_0000.png"), read(raw / f"labelsTr/{case}.png", cv2.INTER_NEAREST_EXACT))
        for case in cases
    ]


def as_input(images: list[np.ndarray]) -> torch.Tensor:
    batch = torch.tensor(np.array(images), dtype=torch.float32, device=DEVICE)[:, None]
    deviation, mean = torch.std_mean(batch, (2, 3), keepdim=True)
    return ((batch - mean) / (deviation + 1e-6)).contiguous(memory_format=torch.channels_last)


def segment(network: torch.nn.Module, small: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    with torch.inference_mode():
        plain, flipped = network.eval()(as_input([small, small[:, ::-1]])).sigmoid()[:, 0].cpu().numpy()
    return cv2.resize((plain + flipped[:, ::-1]) / 2, shape[::-1]) > 0.5


def val_dice(network: torch.nn.Module, val: list[tuple[np.ndarray, np.ndarray]]) -> float:
    masks = [(segment(network, image, mask.shape), mask > 0) for image, mask in val]
    return statistics.mean((2 * (a & b).sum() + 1) / (a.sum() + b.sum() + 1) for a, b in masks)


def train(network: torch.nn.Module, cases: list, weights: np.ndarray, val: list, until: float) -> int:
    """AdamW with a warm-up and a cosine. It leaves the best weights on val, and counts the images."""
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3, weight_decay=0.05, fused=True)
    has_bfloat16 = GPU or torch.cpu.get_capabilities().get("avx512_bf16", False)
    started, images, validated = clock(), 0, []
    while len(validated) < VALIDATIONS:
        progress = min(1, (clock() - started) / max(1, until - started))
        optimizer.param_groups[0]["lr"] = 1e-3 * min(progress / 0.05, (1 + math.cos(math.pi * progress)) / 2)
        batch = [
            AUGMENT(image=cases[i][0], mask=cases[i][1])
            for i in np.random.choice(len(cases), BATCH, p=weights)
        ]
        masks = torch.tensor(np.array([one["mask"] > 0 for one in batch]), device=DEVICE)[:, None].float()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=has_bfloat16):
            logits = network.train()(as_input([one["image"] for one in batch])).float()
        overlap, total = (logits.sigmoid() * masks).sum(), logits.sigmoid().sum() + masks.sum()
        loss = F.binary_cross_entropy_with_logits(logits, masks) + 1 - (2 * overlap + 1) / (total + 1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        images += BATCH
        if progress * VALIDATIONS >= len(validated) + 1:
            state = {name: value.clone() for name, value in network.state_dict().items()}
            validated.append((val_dice(network, val), state))
    network.load_state_dict(max(validated, key=lambda one: one[0])[1])
    return images


def main() -> None:
    started = clock() if GPU else 0
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--network", choices=["smp", "monai"], required=True)
    parser.add_argument("--seconds", type=float, required=True)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    np.random.seed(options.seed)
    AUGMENT.set_random_seed(options.seed)
    (split,) = json.loads((options.raw / "splits_final.json").read_text())
    # A name starts with its set's. Each set has the fraction of the samples that it has in thyroid-dl.
    fractions = json.loads((options.raw / "fractions.json").read_text())
    sets = [case.rpartition("-")[0] for case in split["train"]]
    sizes = Counter(sets)
    weights = np.array([fractions[name] / sizes[name] for name in sets])
    weights /= weights.sum()
    network = build(options.network).to(DEVICE, memory_format=torch.channels_last)
    cases, val = pairs(options.raw, split["train"]), pairs(options.raw, split["val"])
    facts = {
        "images": train(network, cases, weights, val, started + options.seconds),
        "seconds": clock() - started,
    }
    seconds = []
    for path in sorted(options.raw.glob("imagesTs/*.png")):
        pixels, began = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), time.perf_counter()
        mask = segment(network, cv2.resize(pixels, (SIZE, SIZE), interpolation=cv2.INTER_AREA), pixels.shape)
        seconds.append(time.perf_counter() - began)
        cv2.imwrite(str(options.output / path.name.replace("_0000", "")), mask.astype(np.uint8))
    (options.output / "facts.json").write_text(json.dumps(facts | {"latency": statistics.median(seconds)}))


if __name__ == "__main__":
    main()
