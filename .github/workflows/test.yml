name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # Tests make namespaces, and turn off address randomization for Wine.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/debian
      # With CI set, the tests ask for LLVM's own profiles, which are not in this repository.
      - run: env -u CI cargo xtask test

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
      - run: cargo test --locked --lib --bins --package profmill --package profmill-analyzer --package profmill-service
      # Used from a checkout, the action builds the command from it.
      - uses: ./
        with:
          working-directory: tests/programs/tested/calc
          arguments: --lib --fail-under-lines 10
