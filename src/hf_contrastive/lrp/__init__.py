"""Gradients under LRP's rules, and the audit that no operation went without one."""
