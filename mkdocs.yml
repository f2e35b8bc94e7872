site_name: eqdisc
site_description: Find the PDE behind space-time data, and learn what the data cannot determine.
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
nav:
  - index.md
  - tutorial.md
  - How to:
      - Your own equation: equations.md
      - Your own data: data.md
      - Read a verdict: verdict.md
      - Noise and error bars: noise.md
      - Find the terms: screen.md
      - Reports and predictions: report.md
      - What to measure next: advice.md
      - Simulate data: simulate.md
      - Solve with a PINN: solve.md
      - Sweeps and clusters: sweeps.md
      - coming-from.md
  - Methods:
      - weak-form.md
      - pinn.md
      - degeneracies.md
      - conservation.md
  - Results:
      - zk-paper.md
      - kp-paper.md
      - public-data.md
      - speed.md
  - reference.md
  - formats.md
  - architecture.md
