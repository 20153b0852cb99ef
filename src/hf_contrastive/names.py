"""The names under which the package is known to Hugging Face's libraries."""

VERSION = "0.1.0"
TASK = "contrastive-attribution"
DEFAULT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DEFAULT_REVISION = "714eb0fa89d2f80546fda750413ed43d93601a13"
DATASETS = ("medical_bios", "sentiment_rationales", "dynasent", "dbpedia_animals")
METRICS = ("rationale_agreement", "explanation_spearman", "explanation_entropy")
