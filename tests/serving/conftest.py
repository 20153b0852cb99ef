import pytest

from hf_contrastive import create_app


@pytest.fixture
def serve():
    """Start an app on a loopback port, and give its address."""
    apps = []

    def start(*arguments, auth=None, **options):
        apps.append(create_app(*arguments, **options))
        return apps[-1].launch(prevent_thread_lock=True, quiet=True, auth=auth)[1]

    yield start
    for app in apps:
        app.close(verbose=False)
