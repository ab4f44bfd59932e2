# Four shards of tests upload their profiles, and one job gets the merge. No secret is stored:
# deploy with GitHubRepositoryIds=<this repository's ID>, and set two repository variables:
# PROFMILL_URL, and PROFMILL_GIT to the URL of profmill's source.
name: coverage

on: push

permissions:
  contents: read
  id-token: write

env:
  PROFMILL_URL: ${{ vars.PROFMILL_URL }}
  PROFMILL_GIT: ${{ vars.PROFMILL_GIT }}
  PROFMILL_LABEL: project=${{ github.repository }},commit=${{ github.sha }}

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$PROFMILL_GIT" profmill
      - run: ./run-tests --shard ${{ matrix.shard }}/4
        env:
          RUSTFLAGS: -C instrument-coverage
          LLVM_PROFILE_FILE: ${{ runner.temp }}/profiles/%p-%m.profraw
      # A shard that is run again replaces its earlier upload.
      - run: profmill upload "$RUNNER_TEMP/profiles" --shard ${{ matrix.shard }}/4 --build "run-$GITHUB_RUN_ID"

  merge:
    needs: test
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --git "$PROFMILL_GIT" profmill
      - run: profmill download "run-$GITHUB_RUN_ID" --expect-uploads 4 -o coverage.profdata
      - uses: actions/upload-artifact@v4
        with:
          name: coverage
          path: coverage.profdata
