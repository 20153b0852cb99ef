"""The package as users get it, run outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import upstream

ROOT = Path(__file__).parents[1]
PACKAGED = ["setup.cfg", "pyproject.toml", "README.md", "src", "metrics", "dataset_scripts"]
LIBRARIES = "from transformers import pipeline; import evaluate; from datasets import load_dataset"
PROGRAM = """
import sys
bios = load_dataset("medical_bios", "rationales", split="test")
found = list(pipeline("contrastive-attribution", model=sys.argv[1])(bios.select(range(3)), pooling="max"))
print(evaluate.load("rationale_agreement").compute(
    predictions=[e["scores"]["contrastive"] for e in found], references=bios["contrastive_rationales"][:3]))
print(found[0].to_html())
print(*{m.__file__ for name, m in sys.modules.items() if name.startswith("hf_contrastive") and m.__file__}, sep="\\n")
"""


def run(folder, *command, **environment):
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(copy):
    run(copy, sys.executable, "-m", "build", "--no-isolation")  # by way of the sdist
    return next(copy.glob("dist/*.whl"))


def git_url(copy):
    for step in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit --no-gpg-sign -m copy"):
        run(copy, "git", *step.split())
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize(
    ("source", "imports"),
    [(wheel, f"import hf_contrastive; {LIBRARIES}"), (git_url, f"{LIBRARIES}; import hf_contrastive")],
    ids=["wheel", "git, libraries first"],
)
def test_the_three_calls_and_the_command(tmp_path, saved_model, source, imports):
    copy, site = tmp_path / "copy", tmp_path / "site"
    copy.mkdir()
    for name in PACKAGED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
        else:
            shutil.copy(ROOT / name, copy)
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    run(tmp_path, sys.executable, "-m", "pip", "install", *flags, source(copy))
    shutil.rmtree(copy)
    places = {
        "PYTHONPATH": site,
        "HF_HOME": tmp_path / "home",
        "HF_CONTRASTIVE_DATA": upstream.write(tmp_path / "data"),
    }
    environment = {"HF_HUB_OFFLINE": "1", "PYTHONUTF8": "1", **{name: str(path) for name, path in places.items()}}
    said = run(tmp_path, sys.executable, "-c", imports + PROGRAM, saved_model, **environment)
    assert said.startswith("{'kappa': ")
    assert "nurse rather than physician" in said
    assert all(Path(file).is_relative_to(site) for file in said.partition("</html>")[2].strip().splitlines())
    assert "explain" in run(tmp_path, site / "bin" / "hf-contrastive", "--help", **environment)

    def listed(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    own = {Path(name) / path for name in PACKAGED[-2:] for path in listed(ROOT / name)}
    assert listed(site / "hf_contrastive") == listed(ROOT / "src" / "hf_contrastive") | own
