"""Open a page in the browser on which anyone can ask "what if?", with the model loaded."""

import argparse
import os
import socket
import warnings

from hf_contrastive.cli import flags, models, option_flags, reading
from hf_contrastive.data.table import Reading
from hf_contrastive.errors import InputError, MisleadingWarning, TruncationWarning
from hf_contrastive.options import SERVING_OPTIONS
from hf_contrastive.serving.addresses import LOOPBACK, check_host, is_loopback

PASSWORD = "HF_CONTRASTIVE_PASSWORD"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("--dataset", metavar="NAME_OR_FILE", help="texts to browse, with or without labels")
    parser.add_argument("--port", type=int, metavar="N", help="(default: the first that is free, from 7860)")
    parser.add_argument(
        "--host", default=LOOPBACK, help="any other than this machine's own needs --auth (default: %(default)s)"
    )
    parser.add_argument(
        "--auth", metavar="USER[:PASSWORD]", help=f"ask for this login; the password may be in {PASSWORD}"
    )
    flags.add_plugin(parser)
    option_flags.add_arguments(parser, SERVING_OPTIONS)
    models.add_arguments(parser, several=True, served=True)
    reading.add_arguments(parser, labelled=True)


def run(arguments: argparse.Namespace) -> int:
    login = _login(arguments.auth)
    check_host(arguments.host, login is not None)
    _check_address(arguments.host, arguments.port)
    from hf_contrastive.serving.app import create_app  # it says what to install, so it comes first

    from starlette.middleware import Middleware  # isort: skip
    from starlette.middleware.trustedhost import TrustedHostMiddleware  # isort: skip

    options = flags.passed(arguments, Reading) | option_flags.passed(arguments, SERVING_OPTIONS)
    chosen, loading = models.all_chosen(arguments)
    for category in (MisleadingWarning, TruncationWarning):  # the page has the same messages
        warnings.simplefilter("ignore", category)
    app = create_app(chosen, arguments.dataset, **options, **loading)
    host = f"[{arguments.host}]" if ":" in arguments.host and "[" not in arguments.host else arguments.host
    # Another site could point its own name at this machine, and then read a page that has no password.
    names = ["localhost", LOOPBACK, host] if is_loopback(host) and not login else ["*"]
    settings = {"middleware": [Middleware(TrustedHostMiddleware, allowed_hosts=names)]}
    _, url, _ = app.launch(
        server_name=host,
        server_port=arguments.port,
        auth=login,
        app_kwargs=settings,
        quiet=True,
        prevent_thread_lock=True,
    )
    print(f"Open {url} in your browser. Ctrl+C stops the server.", flush=True)
    app.block_thread()
    return 0


def _login(given: str | None) -> tuple[str, str] | None:
    if given is None:
        return None
    user, _, password = given.partition(":")
    if not (user.strip() and (password := password or os.environ.get(PASSWORD, ""))):
        raise InputError(f"--auth needs a user and a password. Pass USER:PASSWORD, or USER with {PASSWORD} set.")
    return user.strip(), password


def _check_address(host: str, port: int | None) -> None:
    """Now, and not after the model has loaded."""
    try:
        socket.create_server(
            (host.strip("[]"), port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"The server cannot listen on {host}, port {port or 'any'}: {error}. Pass another --port or --host."
        ) from None
