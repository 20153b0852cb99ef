"""`Row`, under the name by which released heads import it."""

from hf_contrastive.inputs.rows import Row

__all__ = ["Row"]
