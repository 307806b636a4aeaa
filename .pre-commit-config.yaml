# The tools come from the project's own environment, so they are the ones that .ci/run uses.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: Ruff
        entry: uv run ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: Ruff's formatter
        entry: uv run ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: mypy
        name: mypy
        entry: uv run mypy
        language: system
        files: ^src/
        pass_filenames: false
      - id: imports
        name: import-linter
        entry: uv run lint-imports
        language: system
        files: ^src/
        pass_filenames: false
