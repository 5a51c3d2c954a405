"""Starts the app under the real `spaces` package. Only its three steps that need CUDA are left out."""

import sys

import spaces

from wvl.cli import main

if __name__ == "__main__":
    for step in ("init", "move"):
        setattr(spaces.zero.torch, step, lambda *_, **__: None)
    spaces.zero.torch.pack = lambda: 0
    main(["app", "--device", "cpu", *sys.argv[1:]])
