# The hooks run the tools of the active environment, so their versions are those that CI uses.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: unsupported
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: unsupported
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: unsupported
        files: ^src/.*\.py$
        pass_filenames: false
      - id: import-linter
        name: import layers
        entry: lint-imports
        language: unsupported
        files: ^src/.*\.py$
        pass_filenames: false
      - id: javascript
        name: Biome and TypeScript
        entry: npm run --silent check
        language: unsupported
        files: \.(js|ts|css)$
        pass_filenames: false
