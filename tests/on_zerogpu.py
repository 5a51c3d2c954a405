"""Starts the app under the real `spaces` package, leaving out its steps that need CUDA."""

import sys

import torch

from wvl.cli import main

if __name__ == "__main__":
    torch.version.cuda = torch.version.cuda or "13.0"
    vars(torch._C).setdefault("_cuda_init", None)  # which a build for the CPU lacks
    torch.cuda._is_in_bad_fork = bool  # and whose stand-in for this cannot be pickled
    import spaces

    spaces.zero.torch.init = spaces.zero.torch.move = lambda *_, **__: None
    spaces.zero.torch.pack = lambda: 0
    main(["app", "--device", "cpu", *sys.argv[1:]])
