"""Accelerate's private names: where it keeps a module's `forward` when it puts another in its place.

Its public ways to restore one change the module, which is the user's. These are keys of `vars(module)`.
"""

HOOKED_FORWARD = "_old_forward"  # what the hook of a `device_map` or of offloading calls
FULL_PRECISION_FORWARD = "_original_forward"  # from before `Accelerator.prepare` added mixed precision
