"""One folder per `evaluate` module. It installs as `hf_contrastive.metrics`."""
