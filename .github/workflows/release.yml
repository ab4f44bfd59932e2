name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  manifest:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check the version, and the address at which cargo binstall looks
        run: |
          field() {
            cargo metadata --no-deps --format-version 1 | jq -r ".packages[] | select(.name == \"profmill\") | .$1"
          }
          set -x
          test "v$(field version)" = "$GITHUB_REF_NAME"
          test "$(field repository)" = "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"

  test:
    needs: manifest
    uses: ./.github/workflows/test.yml

  build:
    needs: manifest
    strategy:
      matrix:
        include:
          - { platform: x86_64-linux, suite: macos }
          - { platform: aarch64-linux, suite: aarch64 --archive target/dist/*.tar.gz }
          - { platform: x86_64-windows, suite: windows --archive target/dist/*.zip }
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/debian
      - run: cargo xtask dist ${{ matrix.platform }}
      - run: cargo xtask test ${{ matrix.suite }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/dist/profmill-*
          if-no-files-found: error

  # Each package on a real machine of its kind.
  try:
    needs: build
    strategy:
      matrix:
        include:
          - { platform: x86_64-linux, os: ubuntu-24.04 }
          - { platform: aarch64-linux, os: ubuntu-24.04-arm }
          - { platform: x86_64-windows, os: windows-latest }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: packages
      - id: packages
        run: python -c 'import pathlib; print("url=" + pathlib.Path("packages").resolve().as_uri())' >> "$GITHUB_OUTPUT"
      - uses: ./
        with:
          packages: ${{ steps.packages.outputs.url }}
          working-directory: tests/programs/tested/calc
          arguments: --lib --fail-under-lines 10
      - name: Install the wheel
        run: |
          python -m venv environment
          PATH=$PWD/environment/bin:$PWD/environment/Scripts:$PATH
          pip install --no-index --find-links packages profmill
          command -v profmill | grep environment
          profmill flags clang
      - name: Run the service in its image
        if: runner.os == 'Linux'
        run: |
          docker build --file Dockerfile --tag profmill packages
          docker run --detach --publish 127.0.0.1:7763:7763 --env "PROFMILL_ADMIN_TOKEN=$(openssl rand -hex 24)" profmill
          curl --fail --retry 10 --retry-all-errors http://127.0.0.1:7763/v1/health

  publish:
    needs: [test, try]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: packages
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" packages/* --verify-tag --notes "CHANGELOG.md lists what is new."
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
