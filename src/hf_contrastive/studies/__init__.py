"""The paper's study: stored explanations, the analyses of them, and the report."""
