"""Start the app: the same as `wvl app`, and what a Hugging Face Space runs."""

import sys

from wvl.cli import main

if __name__ == "__main__":
    main(["app", *sys.argv[1:]])
