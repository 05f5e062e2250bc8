site_name: anyjob
site_dir: build/manual
strict: true
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
hooks: [docs/hooks.py]
validation: {omitted_files: info, unrecognized_links: warn, anchors: warn}
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables]
nav:
  - README.md
  - Using it:
      - docs/jobs.md
      - docs/states.md
      - docs/arrays.md
      - docs/resources.md
      - docs/sites.md
      - docs/job-files.md
      - docs/command-line.md
      - docs/asyncio.md
      - docs/guarantees.md
      - docs/coming-from.md
  - Reference:
      - docs/api.md
      - docs/matrix.md
      - docs/store.md
      - docs/speed.md
      - docs/timings.md
      - CHANGELOG.md
  - Extending it:
      - docs/tutorial.md
      - docs/adaptors.md
      - CONTRIBUTING.md
