"""The app in a process of its own, on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

APP = Path(__file__).parent.parent / "app.py"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


@contextmanager
def started(home: Path, *arguments: str | Path, **environment: str) -> Iterator[tuple[str, int]]:
    """Its address, once it listens, and its process id. All that it writes goes under `home`."""
    port = int(environment.get("GRADIO_SERVER_PORT") or free_port())
    settings = {
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_TEMP_DIR": str(home / "temporary"),
        "WVL_HOME": str(home),
        "WVL_DATA_URL": "http://127.0.0.1:9",
    }
    command = [sys.executable, *(arguments or [APP])]
    with subprocess.Popen(
        command, cwd=home, env=os.environ | settings | environment, stdout=sys.__stderr__
    ) as app:
        try:
            while app.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}/", app.pid
        finally:
            app.terminate()
            try:
                app.wait(20)
            finally:
                app.kill()
