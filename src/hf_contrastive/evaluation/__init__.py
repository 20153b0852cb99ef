"""Running models over a labelled dataset, caching what they give, and reporting on it.

A command such as `study` or `diagnose` makes a `run.Evaluation`, which reads its options and checks its output folder.
It asks each `model.CachedModel` for explanations and predictions, turns those into flat records, and draws them with
`report.report_page`.
"""
