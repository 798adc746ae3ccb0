"""Classify small images with a convolutional network.

ctensor run examples/convnet.py [--data FOLDER_OF_MNIST_FILES]
"""

import argparse
import gzip
import math
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DIGITS = Path(__file__).parent.parent / "ctensor/cli/digits"


def read_examples(folder: Path, split: str) -> TensorDataset:
    def read(name: str, header_bytes: int) -> torch.Tensor:
        content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header_bytes))

    pixels, labels = read("images-idx3", 16), read("labels-idx1", 8)
    side = math.isqrt(len(pixels) // len(labels))
    return TensorDataset(pixels.view(-1, 1, side, side) / pixels.max(), labels.long())


def block(channels: int, width: int) -> nn.Module:
    convolution = nn.Conv2d(channels, width, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DIGITS)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    torch.manual_seed(0)
    training = DataLoader(read_examples(args.data, "train"), batch_size=64, shuffle=True)
    test = DataLoader(read_examples(args.data, "t10k"), batch_size=512)
    side = training.dataset[0][0].shape[-1] // 4
    model = nn.Sequential(
        block(1, 32), block(32, 64), nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * side**2, 10)
    ).to(args.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(training))

    for epoch in range(1, args.epochs + 1):
        model.train()
        for images, labels in training:
            scores = model(images.to(args.device))
            loss = nn.functional.cross_entropy(scores, labels.to(args.device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        model.eval()
        with torch.no_grad():
            right = torch.cat([model(x.to(args.device)).argmax(1).cpu() == y for x, y in test])
        print(f"epoch {epoch}: loss {loss:.3f}, test accuracy {right.float().mean():.1%}")


if __name__ == "__main__":
    main()
