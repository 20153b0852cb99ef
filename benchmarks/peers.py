"""Running another tool in an environment of its own, as a worker that answers one line of JSON with another."""

import json
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

Peer = Callable[[dict[str, Any]], Any]


@contextmanager
def running(settings: Namespace, name: str, packages: Sequence[str], model: str) -> Iterator[Peer]:
    """The worker is `<name>_worker.py`. Its environment is kept in `--work`, and has our own torch."""
    worker = Path(__file__).with_name(f"{name.replace('-', '_')}_worker.py")
    # With -P, no module of this folder is taken for a package of the same name.
    python = _python(settings.work / name, packages)
    command = [str(python), "-P", str(worker), model, settings.device, str(torch.get_num_threads())]
    log = settings.work / f"{name}.log"
    with log.open("w") as errors:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True)

    def ask(job: dict[str, Any]) -> Any:
        print(json.dumps(job), file=process.stdin, flush=True)
        if not (process.stdout and (line := process.stdout.readline())):
            raise SystemExit(f"{name} stopped. See {log}.")
        return json.loads(line)

    with process:
        yield ask


def _python(folder: Path, packages: Sequence[str]) -> Path:
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        ours = f"torch=={torch.__version__.partition('+')[0]}"
        for wanted in ([ours], [ours, *packages]):
            subprocess.run(
                [folder / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-compile", *wanted], check=True
            )
        (folder / "installed").touch()
    return folder / "bin" / "python"
