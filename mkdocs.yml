# scripts/build-docs.sh builds the manual into a site.
site_name: rasterfeed
site_dir: build-docs/site
use_directory_urls: false # So that the pages also open from a folder.
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
hooks: [scripts/site_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # The source is only read, so nothing needs to be compiled.
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - install.md
      - tutorial.md
      - from-l5kit.md
      - changelog.md
  - Guide:
      - datasets.md
      - scenes.md
      - samples.md
      - training.md
      - recipes.md
      - scoring.md
      - planning.md
      - driving.md
      - cpp.md
  - Running:
      - operations.md
      - performance.md
  - Inside:
      - architecture.md
      - formats.md
      - developing.md
  - API:
      - api/loading.md
      - api/data.md
      - api/recipes.md
      - api/evaluation.md
      - api/planning.md
