name: Set up Debian
description: Gives a bare Debian 12 container what `cargo xtask` needs to get its other tools

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        apt-get update
        apt-get install --yes --no-install-recommends build-essential bzip2 ca-certificates curl git
        git config --global --add safe.directory "$GITHUB_WORKSPACE"
    - uses: dtolnay/rust-toolchain@master
      with:
        toolchain: 1.95.0
        components: clippy, rustfmt
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
        init-shell: none
