"""One folder per `datasets` builder. It installs as `hf_contrastive.dataset_scripts`."""
