# Four shards of tests upload their coverage, and one job reports on the sum. No secret is stored:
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

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$PROFMILL_GIT" profmill
      # A shard that is run again replaces its earlier upload.
      - run: profmill test --upload --shard ${{ matrix.shard }}/4 -- ./run-tests --shard ${{ matrix.shard }}/4

  report:
    needs: test
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$PROFMILL_GIT" profmill
      - run: profmill download --commit HEAD --expect-uploads 4 -o lcov.info
      - run: profmill cov report lcov.info -o coverage/ --fail-under-lines 80
      - uses: actions/upload-artifact@v4
        with:
          name: coverage
          path: coverage/
