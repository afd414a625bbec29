site_name: fourfold
site_description: Exact classifier metrics with honest error bars
site_dir: build/site
use_directory_urls: false
hooks: [docs/site_files.py]

theme:
  name: material
  font: false  # the default fonts come from Google
  features: [navigation.footer, navigation.sections, search.highlight, toc.integrate]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue }

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

# Paths are from the repository's root: see docs/site_files.py.
nav:
  - Home: README.md
  - Start:
      - docs/install.md
      - docs/lesson.md
      - docs/lesson-zh.md
  - Guides:
      - docs/guides/diagnostic-study.md
      - docs/guides/language-model.md
      - docs/guides/choosing.md
      - docs/guides/search.md
      - docs/guides/fraud.md
      - docs/guides/error-analysis.md
      - docs/guides/few-labels.md
  - Measuring:
      - docs/binary.md
      - docs/classes.md
      - docs/queries.md
      - docs/outcomes.md
      - docs/entities.md
      - docs/own-metrics.md
  - Deciding:
      - docs/comparing.md
      - docs/thresholds.md
      - docs/slices.md
  - Input:
      - docs/files.md
      - docs/meaning.md
      - docs/batches.md
      - docs/scale.md
  - Output:
      - docs/results.md
      - docs/report.md
      - docs/gates.md
  - Evidence:
      - docs/statistics.md
      - docs/simulation.md
      - docs/speed.md
  - Reference:
      - docs/metrics.md
      - docs/api.md
      - docs/cli.md
      - docs/rules.md
      - docs/scikit-learn.md
      - docs/format.md
  - Project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/architecture.md
      - examples/README.md
