# The manual as a site. `make docs` builds it, and any warning fails the build.
site_name: spades-env
strict: true
use_directory_urls: false # So that the site also works from a folder, with no server.
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/repository_pages.py

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: |
  /examples/
  /train/

theme:
  name: material
  font: false # Otherwise each page would fetch its fonts from another host.
  features:
    - navigation.sections
    - content.code.copy

markdown_extensions:
  - toc:
      permalink: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, train]
          options:
            allow_inspection: false # The source is read and never imported, so neither torch nor Numba is loaded.
            docstring_style: google
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Start here:
      - start/install.md
      - start/train.md
      - start/own-library.md
      - start/use-the-bot.md
  - How-to guides:
      - how-to/training.md
      - how-to/distributed.md
      - how-to/own-network.md
      - how-to/own-method.md
      - how-to/other-libraries.md
      - how-to/comparing.md
      - how-to/benchmark.md
      - how-to/equilibrium.md
      - how-to/own-bot.md
      - how-to/language-models.md
      - how-to/your-game.md
      - how-to/web.md
      - how-to/learn-from-records.md
      - how-to/hints.md
      - how-to/browser-table.md
      - how-to/warm-up.md
  - Reference:
      - reference/rules.md
      - reference/environment.md
      - reference/observation.md
      - reference/views.md
      - reference/bots.md
      - reference/hard.md
      - reference/arena.md
      - reference/suite.md
      - reference/config.md
      - reference/methods.md
      - reference/requests.md
      - reference/records.md
      - reference/policy-files.md
      - reference/commands.md
      - Python API:
          - reference/api/spades_env.md
          - reference/api/spades_agents.md
          - reference/api/spades_train.md
  - Background:
      - background/how-it-learns.md
      - background/search.md
  - Measurements:
      - measurements/speed.md
      - measurements/training.md
      - measurements/libraries.md
      - measurements/model-card.md
      - measurements/bots.md
      - measurements/equilibrium.md
      - measurements/checks.md
  - glossary.md
  - For developers:
      - CONTRIBUTING.md
      - develop/architecture.md
      - develop/formats.md
      - CHANGELOG.md
