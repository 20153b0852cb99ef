"""Real processes, as a user would start them."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

TORCHRUN = ["-m", "torch.distributed.run"]
COMMAND = ("-m", "hf_contrastive")


def meeting_place():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return ["--master_addr", "127.0.0.1", "--master_port", free.getsockname()[1]]


def launched(processes, *arguments, program=COMMAND):
    """`accelerate launch --cpu` starts only one process, so several come from torchrun."""
    launcher = [*TORCHRUN, "--nproc_per_node", processes, *meeting_place()] if processes > 1 else []
    return started(launcher, arguments, program)


@contextmanager
def two_machines(*arguments):
    """Two launchers with a process each, as on two machines that share a folder."""
    launcher = [*TORCHRUN, "--nnodes", 2, "--nproc_per_node", 1, *meeting_place(), "--node_rank"]
    with started([*launcher, 0], arguments) as first, started([*launcher, 1], arguments) as second:
        yield first, second


@contextmanager
def started(launcher, arguments, program=COMMAND):
    command = map(str, [sys.executable, *launcher, *program, *arguments])
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), os.path.dirname(__file__)]))
    process = psutil.Popen(list(command), env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        yield process
    finally:
        kill_all(process)


def run(processes, *arguments, program=COMMAND):
    with launched(processes, *arguments, program=program) as process:
        said = process.communicate(timeout=400)[0]
        assert process.returncode == 0, said
    return said


def wait_until(condition, process):
    deadline = time.monotonic() + 400
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kill_all(process):
    with suppress(psutil.NoSuchProcess):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()
