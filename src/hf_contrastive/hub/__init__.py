"""What the modules in `metrics/` and the builders in `dataset_scripts/` have in common."""
