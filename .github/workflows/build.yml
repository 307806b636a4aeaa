name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: bash .ci/packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/

  site:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: uv run --group docs sphinx-build -W docs build/site
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: build/site/
