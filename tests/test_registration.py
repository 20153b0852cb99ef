"""Import orders need a fresh interpreter each."""

import subprocess
import sys

import pytest


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_the_package_and_asking_for_help_load_no_large_library():
    shown = run(
        "import sys, contextlib, hf_contrastive.cli\n"
        "with contextlib.suppress(SystemExit): hf_contrastive.cli.main(['explain', '--help'])\n"
        "assert not {'torch', 'transformers', 'datasets', 'evaluate', 'numpy', 'pandas'} & set(sys.modules)"
    )
    assert "--foil" in shown


@pytest.mark.parametrize(
    "imports",
    [
        "import hf_contrastive; from transformers import pipeline",
        "from transformers import pipeline; import hf_contrastive",
        "from hf_contrastive import AttributionPipeline; from transformers import pipeline",
    ],
)
def test_the_task_is_registered_in_any_import_order(imports, saved_model):
    code = f"{imports}; print(pipeline('contrastive-attribution', {saved_model!r})('A dog')['words'])"
    assert run(code) == "['A', 'dog']\n"
