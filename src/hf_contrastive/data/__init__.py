"""Files, folders and datasets in, as rows with named columns."""
