"""`safeaug fit` with its defaults against fine-tuning timm's ResNet-18 with RandAugment, for two minutes each.

Both see the same labels and nothing else, and are tested after their time is up. Run it on an idle machine.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from record import Results, spread, table
from subsets import lay_out, safeaug
from torchvision.transforms import v2

from safeaug import evaluate

SETS = {"flowers": (300, 192), "cifar10": (250, 160)}  # The labels, and the side of ResNet-18's images.
SECONDS, SEEDS, MOST_TESTED, BATCH = 120, 3, 2000, 32


def split(root, data, seed, scratch):
    """Folders of labelled images and of test images, which are thinned to `MOST_TESTED`."""
    labeled, _, test = lay_out(root / data, SETS[data][0], seed, scratch)
    for file in np.random.default_rng(0).permutation(sorted(test.glob("*/*")))[MOST_TESTED:]:
        file.unlink()
    return labeled, test


def read(folder):
    files, classes = sorted(folder.glob("*/*")), sorted(folder.iterdir())
    labels = torch.tensor([classes.index(file.parent) for file in files])
    return [Image.open(file).convert("RGB") for file in files], labels


def resnet(data, labeled, test, seed):
    """AdamW, with a warm-up and a cosine that follow the clock. Loading the model and the images is not charged."""
    torch.manual_seed(seed)
    side, (images, labels) = SETS[data][1], read(labeled)
    model = timm.create_model("resnet18.a1_in1k", True, num_classes=len(labels.unique()))
    model.to(memory_format=torch.channels_last)
    normalise = v2.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    augment = v2.Compose([v2.RandomResizedCrop(side, (0.5, 1)), v2.RandomHorizontalFlip(), v2.RandAugment()])

    def logits(pictures):
        batch = normalise(torch.stack([v2.functional.pil_to_tensor(one) for one in pictures]) / 255)
        with torch.autocast("cpu", torch.bfloat16):
            return model(batch.contiguous(memory_format=torch.channels_last)).float()

    body = [weight for name, weight in model.named_parameters() if not name.startswith("fc.")]
    groups = [{"params": body, "peak": 1e-3}, {"params": model.fc.parameters(), "peak": 1e-2}]
    optimizer, start, steps, waiting = torch.optim.AdamW(groups, weight_decay=0.05, fused=True), time.monotonic(), 0, []
    while (progress := (time.monotonic() - start) / SECONDS) < 1:
        waiting += torch.randperm(len(images)).tolist() if len(waiting) < BATCH else []
        rows, waiting = waiting[:BATCH], waiting[BATCH:]
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * min(progress / 0.1, (1 + math.cos(math.pi * progress)) / 2)
        outputs = logits([augment(images[row]) for row in rows])
        torch.nn.functional.cross_entropy(outputs, labels[rows], label_smoothing=0.1).backward()
        optimizer.step()
        optimizer.zero_grad()
        steps += 1

    model.eval()
    (images, labels), fit = read(test), v2.Compose([v2.Resize(side), v2.CenterCrop(side)])
    with torch.no_grad():
        outputs = torch.cat([logits(map(fit, images[at : at + BATCH])) for at in range(0, len(images), BATCH)])
    return {"error": (outputs.argmax(1) != labels).double().mean().item(), "steps": steps}


def fit(data, labeled, test, seed):
    run = labeled.with_name("run")
    result, seconds, _ = safeaug("fit", labeled, budget=f"{SECONDS}s", seed=seed, out=run)
    kept = {key: result[key] for key in ("shipped", "training", "notes")}
    return {"error": evaluate(run, test)["error"], "seconds": seconds, "model": result["model"]["name"], **kept}


def main():
    sides, parser = {"resnet": resnet, "fit": fit}, argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that subsets.py describes")
    parser.add_argument("--sides", nargs="+", choices=sides, default=list(sides))
    options, results = parser.parse_args(), Results("finetuning", "safeaug", "torch", "timm", "torchvision")

    def measure(side, data, seed, **_):
        with tempfile.TemporaryDirectory() as scratch:
            return sides[side](data, *split(options.data.resolve(), data, seed, Path(scratch)), seed)

    errors = {(data, side): [] for data in SETS for side in options.sides}
    for seed in range(SEEDS):
        for data, side in errors:
            settings = {
                "side": side,
                "data": data,
                "seed": seed,
                "seconds": SECONDS,
                "threads": torch.get_num_threads(),
            }
            errors[data, side].append(results.cell(settings, measure)["error"])
    print(table(["data", "side", "test error, %"], [[*key, spread(found, 100)] for key, found in errors.items()]))


if __name__ == "__main__":
    main()
