"""A program for either library: `published_models.py MODEL FILE` saves that model's logits."""

import runpy
import sys
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn


class Residual(nn.Module):
    def __init__(self, channels, width):
        super().__init__()
        stride = width // channels
        self.conv1 = nn.Conv2d(channels, width, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)
        self.downsample = nn.Identity()
        if stride > 1:
            shortcut = nn.Conv2d(channels, width, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(width))

    def forward(self, x):
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return (change + self.downsample(x)).relu_()


def resnet18():
    model = nn.Sequential()
    model.conv1, model.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
    model.shrink = nn.Sequential(nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
    for stage, (channels, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        blocks = nn.Sequential(Residual(channels, width), Residual(width, width))
        model.add_module(f"layer{stage}", blocks)
    model.average = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    model.fc = nn.Linear(512, 1000)
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    patches = np.random.default_rng(0).standard_normal((2, 3, 14, 14), np.float32)
    return model.eval()(torch.from_numpy(patches.repeat(16, 2).repeat(16, 3)))


def distilgpt2():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/gpt2.py"))
    model, tokenizer = example["load"]("distilbert/distilgpt2")
    tokens = torch.tensor(tokenizer.encode("One, two, three, four, five, six, seven,").ids)
    caches = [[] for _ in model.h]
    logits = torch.cat([model(tokens[:-1], caches), model(tokens[-1:], caches)])
    assert tokenizer.decode([int(logits[-1].argmax())]) == " eight"
    return logits


with torch.no_grad():
    np.save(sys.argv[2], globals()[sys.argv[1]]().numpy())
