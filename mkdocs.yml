site_name: hf-contrastive
site_description: Why A rather than B? Contrastive explanations for Hugging Face text models.
use_directory_urls: false  # so that site/index.html also opens from disk
exclude_docs: /tools/

# The site makes no outside request. Web fonts would, and so would a repo_url.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, toc.integrate]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/tools/generated.py]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            extensions: [docs/tools/examples.py]
            filters: ["!^_", "^__call__$", "!^(get_inference_context|run_single)$"]  # only transformers calls those two
            inherited_members: true
            line_length: 100
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - getting-started.md
      - glossary.md
  - Guides:
      - Explain:
          - guides/serve.md
          - guides/classifier.md
          - guides/language-models.md
          - guides/components.md
          - guides/citations.md
          - guides/sources.md
          - guides/servers.md
          - guides/other-models.md
          - guides/any-classifier.md
          - guides/corpus.md
          - guides/figures.md
          - guides/interactive.md
      - Check and repair:
          - guides/checks.md
          - guides/choosing-a-method.md
          - guides/evaluation.md
          - guides/diagnosing.md
          - guides/repairing.md
      - Research:
          - guides/paper-study.md
          - guides/own-study.md
          - guides/extending.md
  - Reference:
      - Interface:
          - reference/python.md
          - reference/scoring.md
          - reference/options.md
          - reference/settings.md
          - reference/command-line.md
          - reference/inputs.md
          - reference/results.md
          - reference/limits.md
      - Models and methods:
          - reference/models.md
          - reference/language-models.md
          - reference/checkpoints.md
          - reference/methods.md
          - reference/checks.md
          - reference/components.md
          - reference/citations.md
          - reference/servers.md
          - reference/lrp.md
      - Commands:
          - serve: reference/serve.md
          - diagnose: reference/diagnose.md
          - train: reference/train.md
          - study: reference/study.md
      - Files and data:
          - reference/input-files.md
          - reference/output-files.md
          - reference/labelled-data.md
          - reference/rationale-files.md
          - reference/datasets.md
          - reference/metrics.md
  - Evidence:
      - evidence/correctness.md
      - evidence/methods.md
      - evidence/checks.md
      - evidence/components.md
      - evidence/citations.md
      - evidence/sources.md
      - evidence/diagnosis.md
      - evidence/repairs.md
      - evidence/reproduction.md
      - evidence/performance.md
      - evidence/serve.md
  - Contributing: contributing.md
