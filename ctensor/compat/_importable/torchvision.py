"""Importing this file as `torchvision` puts ctensor's stand-in in its place."""

import sys

from ctensor.compat import install
from ctensor.compat._modules import provide

if __name__ == "torchvision":
    install()
    sys.modules["torchvision"] = provide("torchvision")
