"""A new option takes one line: the example on the contributors' page, in a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import hf_contrastive

PAGE = (Path(__file__).parents[2] / "docs/contributing.md").read_text(encoding="utf-8")
PROGRAM = """
import json, sys
from pathlib import Path
import hf_contrastive
from hf_contrastive.cli import main

seen = []
def noting(probe):
    seen.append(probe.options.temperature)
    return probe.values([[1] * probe.units] * probe.units)
hf_contrastive.register_method("noting", noting)

def temperatures(*arguments):
    seen.clear()
    assert main([*arguments, "--model", sys.argv[1]]) == 0
    return sorted(set(seen))

Path("data.csv").write_text("text,label\\nA dog runs,nurse\\nA dull film,surgeon\\nWow,physician\\n")
diagnose = ["diagnose", "--dataset", "data.csv", "--output", "diagnosis", "--method", "noting"]
study = ["study", "--dataset", "data.csv", "--output", "study", "--method", "noting"]
Path("seen.json").write_text(json.dumps({
    "explain": temperatures("explain", "A dog", "--method", "noting", "--temperature", "2"),
    "study": temperatures(*study, "--temperature", "3"),
    "diagnose": temperatures(*diagnose),
    "at its default": temperatures(*diagnose, "--temperature", "1"),
    "changed": temperatures(*diagnose, "--temperature", "4"),
}))
"""


def test_it_reaches_every_command_and_stored_work(saved_model, tmp_path):
    package = shutil.copytree(Path(hf_contrastive.__file__).parent, tmp_path / "src/hf_contrastive")
    declarations, field = package / "options/declarations.py", re.search("^temperature: .*", PAGE, re.MULTILINE)[0]
    source = declarations.read_text(encoding="utf-8")
    declarations.write_text(source.replace("\n    def recorded", f"    {field}\n\n    def recorded"), encoding="utf-8")
    (tmp_path / "program.py").write_text(PROGRAM, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    subprocess.run([sys.executable, "program.py", saved_model], cwd=tmp_path, env=environment, check=True)
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen == {"explain": [2], "study": [3], "diagnose": [1], "at its default": [], "changed": [4]}
