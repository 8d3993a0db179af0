site_name: Burnish
site_description: Finds the fastest version of a model that still gives the right answers
site_dir: build/site
use_directory_urls: false  # so that the pages can be read from disk
strict: true

theme:
  name: mkdocs
  highlightjs: false  # it would be loaded from a CDN

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Install: install.md
  - Tutorial: tutorial.md
  - Guides:
      - Budget, metric and goal: budget.md
      - Samples: samples.md
      - Supported models: models.md
      - Tasks: tasks.md
      - Text and speech: generation.md
      - Deployment: deployment.md
      - Automation: automation.md
      - Why is nothing faster?: troubleshooting.md
      - GPUs: gpu.md
  - How it works:
      - Optimizations: optimizations.md
      - Accuracy and timing: accuracy.md
      - The engine: engine.md
      - Architecture: architecture.md
  - Reference:
      - Command line: cli.md
      - Python: python.md
      - Model Navigator: navigator.md
      - C++: cpp.md
      - Formats: formats.md
      - Cost: cost.md
      - Limits and security: limits.md
      - Compatibility: compatibility.md
      - Glossary: glossary.md
  - Benchmarks: benchmarks.md
