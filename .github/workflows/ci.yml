name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # scripts/install-tools names Debian's packages. The end-to-end tests make
    # namespaces and run container engines, which cannot keep their data on an overlay.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --cgroupns=host --volume /tmp
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # versions come from tags
          persist-credentials: false
      - name: Prepare the container
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update -qq
          apt-get install -qq --no-install-recommends bzip2
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run
