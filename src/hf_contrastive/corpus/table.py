"""`Reading`, under the name by which programs import it."""

from hf_contrastive.data.table import Reading

__all__ = ["Reading"]
