"""Who can reach the server."""

import ipaddress

from hf_contrastive.errors import InputError

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def check_host(host: str, has_password: bool) -> None:
    if not (has_password or is_loopback(host)):
        raise InputError(
            f"On {host!r}, other machines could use the model and read the dataset. Set a password with --auth "
            "USER:PASSWORD (auth= in Python), or leave the host out."
        )
