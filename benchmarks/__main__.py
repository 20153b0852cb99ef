"""Measure hf-contrastive beside a plain forward pass and Captum. Run nothing else on the machine meanwhile."""

import argparse
import platform
from pathlib import Path

import torch
import transformers
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import (
    agreement_words,
    answers,
    checks,
    citations,
    citing_costs,
    components,
    context_cite,
    diagnosis_costs,
    diagnosis_data,
    diagnosis_tests,
    edits,
    gender,
    growth,
    heads,
    host,
    memory,
    methods,
    precision,
    rationales,
    releases,
    scale,
    serving,
    shapes,
    shortcuts,
    speed,
)
from hf_contrastive.options import Options

PARTS = {
    "speed": speed.corpus,
    "kernels": speed.kernels,
    "commit": releases.against_commit,
    "short": speed.short_text,
    "host": host.host_time,
    "growth": growth.tenfold,
    "kappa": growth.kappa_alone,
    "roberta-shape": shapes.roberta_shape,
    "memory": memory.long_prompt,
    "precision": precision.half_precision,
    "scale": scale.many_rows,
}
METHOD_PARTS = {"sst2": methods.sst2, "bios": methods.medical_bios, "blimp": agreement_words.blimp}
METHOD_PARTS |= {"entities": heads.entities, "questions": heads.questions, "sentences": heads.sentences}

ANSWER_PARTS = {"citing": answers.citing, "conflicts": answers.conflicts, "four-bits": answers.four_bits}
ANSWER_PARTS |= {"recompute": memory.recomputing}
REPAIR_PARTS = {"planted": shortcuts.planted, "gender": gender.swapping, "recall": gender.recall_gaps}
REPAIR_PARTS |= {"weights": rationales.weights, "rationales": rationales.following}
CHECK_PARTS = {"confirmed": checks.confirmed, "edits": edits.smallest_edits}
CITATION_PARTS = {"support": citations.support, "changed": citations.changed, "context-cite": context_cite.accuracy}
CITATION_PARTS |= {"context-cite-time": context_cite.times, "server": citing_costs.server}
CITATION_PARTS |= {"prefix": citing_costs.prefix_cache, "log": citing_costs.long_log}
DIAGNOSIS_PARTS = {"topics": diagnosis_data.topics, "cures": diagnosis_data.cures, "flips": diagnosis_data.flips}
DIAGNOSIS_PARTS |= {"checked-labels": diagnosis_data.checked_labels, "regressions": diagnosis_tests.regressions}
DIAGNOSIS_PARTS |= {"prompts": diagnosis_tests.prompts, "training-size": diagnosis_costs.training_size}
COMPONENT_PARTS = {"patching": components.agreement, "circuit": components.circuit}
COMPONENT_PARTS |= {"components-cost": components.cost, "component-families": components.families}
SERVING_PARTS = {"edit-time": serving.edit_time, "visitors": serving.visitors, "large-dataset": serving.large_dataset}
OTHER_PARTS = {"llama-shape": shapes.llama_shape}
ALL_PARTS = PARTS | METHOD_PARTS | ANSWER_PARTS | REPAIR_PARTS | CHECK_PARTS | CITATION_PARTS
ALL_PARTS |= DIAGNOSIS_PARTS | COMPONENT_PARTS | SERVING_PARTS | OTHER_PARTS

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "--only", nargs="+", choices=ALL_PARTS, default=list(PARTS), help="default: those on speed and memory"
)
for flag, page, parts in (
    ("--methods", "methods", METHOD_PARTS),
    ("--answers", "sources", ANSWER_PARTS),
    ("--repairs", "repairs", REPAIR_PARTS),
    ("--checks", "checks", CHECK_PARTS),
    ("--citations", "citations", CITATION_PARTS),
    ("--diagnosis", "diagnosis", DIAGNOSIS_PARTS),
    ("--components", "components", COMPONENT_PARTS),
    ("--serve", "serve", SERVING_PARTS),
):
    tables = f"the tables of docs/evidence/{page}.md"
    parser.add_argument(flag, dest="only", action="store_const", const=list(parts), help=tables)
parser.add_argument("--work", type=Path, default=Path("runs/benchmark"), help="for those: where models are kept")
parser.add_argument("--bios-model", help="for `bios`: the folder of a classifier from `hf-contrastive train`")
parser.add_argument("--texts", type=int, help="for those tables: more or fewer texts")
parser.add_argument("--tasks", nargs="+", choices=["sst2", "bios"], default=["sst2", "bios"], help="for --checks")
parser.add_argument(
    "--tuning",
    action="store_true",
    help="for --checks, --citations, `patching`, `topics`: the cases that chose settings",
)
parser.add_argument("--check-methods", nargs="+", help="for `confirmed`: by default chance and every method")
parser.add_argument("--edit-methods", nargs="+", default=["lrp", checks.CHANCE, "erasure"], help="for `edits`")
parser.add_argument("--language-models", nargs="+", default=citations.MODELS, help="for --citations")
parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="for --diagnosis")
parser.add_argument("--editor", default=Options.editor, help="for `edits`")
parser.add_argument("--models", nargs="+", choices=speed.MODELS, default=list(speed.MODELS), help="for `speed`")
parser.add_argument("--commit", default=releases.LATEST, help="for `commit`: by default the latest release")
parser.add_argument("--layers", type=int, default=32, help="for `llama-shape`: fewer, to fit a smaller device")
parser.add_argument("--tokens", type=int, nargs="+", default=[8000, 32_000], help="for `llama-shape`")
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
parser.add_argument("--repeats", type=int, default=3, help="rounds of timing, of which the median counts")
settings = parser.parse_args()
if "bios" in settings.only and not settings.bios_model:
    parser.error("`bios` needs --bios-model")

if not (CHECK_PARTS | CITATION_PARTS | DIAGNOSIS_PARTS | COMPONENT_PARTS).keys().isdisjoint(settings.only):
    settings.work.mkdir(parents=True, exist_ok=True)

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
on_gpu = settings.device.startswith("cuda")
hardware = torch.cuda.get_device_name(settings.device) if on_gpu else torch.cpu.get_capabilities().get("cpu_name")
vectors = "" if on_gpu else f" with {torch.backends.cpu.get_cpu_capability()}"
print(f"{hardware or platform.machine()}{vectors}, {torch.get_num_threads()} threads")
print(f"torch {torch.__version__}, transformers {transformers.__version__}")
for name in settings.only:
    part = ALL_PARTS[name]
    rows = list(part(settings))
    table = Table(*rows[0], box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(f"{value:.3f}" if isinstance(value, float) else str(value) for value in row.values()))
    print(f"\n{part.__doc__}", flush=True)
    Console(width=200).print(table)
