"""The attribution methods. To add one, write its function and list it here and in `options.METHOD_NAMES`."""

from hf_contrastive.attribution.gradients import Gradients, gradient_norm, gradient_x_input
from hf_contrastive.attribution.perturbation import Perturbation, erasure, integrated_gradients

METHODS: dict[str, Gradients | Perturbation] = {
    "lrp": Gradients(gradient_x_input, rules="lrp"),
    "attnlrp": Gradients(gradient_x_input, rules="attnlrp"),
    "gradient_x_input": Gradients(gradient_x_input),
    "gradient_norm": Gradients(gradient_norm),
    "erasure": erasure,
    "integrated_gradients": integrated_gradients,
}
