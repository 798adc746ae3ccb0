"""`ctensor demo`: train a small neural network to classify images."""

from __future__ import annotations

import math
from pathlib import Path

from tqdm import tqdm

import ctensor as ct
from ctensor import nn, optim
from ctensor.nn import functional as F
from ctensor.utils._idx import Examples, read_folder

DIGITS = Path(__file__).with_name("digits")
HIDDEN_UNITS = 256
BATCH_SIZE = 128
LEARNING_RATE = 3e-3
LABEL_SMOOTHING = 0.1  # Aiming short of certainty keeps the model from learning images by heart.
DEFAULT_STEPS = 2500


def demo(folder: Path | None, epochs: int | None, seed: int, device: ct.Device) -> None:
    training, test = read_folder(folder or DIGITS)
    brightest = max(int(training.images.max()), 1)
    classes = int(training.labels.max()) + 1
    images, labels = as_tensors(training, brightest, device)
    print(f"{len(images)} training images, {len(test.images)} test images, {classes} classes")

    ct.manual_seed(seed)
    model = nn.Sequential(
        nn.Linear(images.shape[1], HIDDEN_UNITS),
        nn.ReLU(),
        nn.Linear(HIDDEN_UNITS, classes),
    ).to(device)
    train(model, images, labels, epochs)
    print(f"test accuracy: {accuracy(model, *as_tensors(test, brightest, device)):.1%}")


def as_tensors(
    examples: Examples, brightest: int, device: ct.Device
) -> tuple[ct.Tensor, ct.Tensor]:
    """Each image as a row of numbers from 0 to 1, and each label as an integer."""
    images = ct.from_numpy(examples.images).to(device).flatten(1) / brightest
    return images, ct.from_numpy(examples.labels).to(device).long()


def train(model: nn.Module, images: ct.Tensor, labels: ct.Tensor, epochs: int | None) -> None:
    batches = math.ceil(len(images) / BATCH_SIZE)
    epochs = epochs or math.ceil(DEFAULT_STEPS / batches)
    optimizer = optim.Adam(model.parameters(), lr=LEARNING_RATE)

    with tqdm(total=epochs * batches, desc="training", unit="step") as progress:
        for epoch in range(epochs):
            # Ever smaller steps let the weights settle.
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - epoch / epochs)
            for batch in ct.randperm(len(images)).to(images.device).split(BATCH_SIZE):
                scores = model(images[batch])
                loss = F.cross_entropy(scores, labels[batch], label_smoothing=LABEL_SMOOTHING)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                progress.update()
            progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)


def accuracy(model: nn.Module, images: ct.Tensor, labels: ct.Tensor) -> float:
    with ct.no_grad():
        guesses = model(images).argmax(dim=1)
    return float((guesses == labels).float().mean())
