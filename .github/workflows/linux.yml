name: linux

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

# The suite and the release run on Debian 12: scripts/test-vm boots its kernel, and its C library is
# the oldest that the packages need. They mount overlays, so /var/tmp must not be on one.
jobs:
  suite:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # scripts/check-compat builds each release.
          fetch-depth: 0
          persist-credentials: false
      # The tests of namespaces run as an unprivileged user too. The runner is thrown away.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .github/in-debian .ci/run

  # The only place where the profile meets a kernel that enforces it.
  apparmor:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo build --locked --package stockade-cli
      - name: Setup gives namespaces, and removing it takes them away
        shell: bash
        run: |
          stockade=$PWD/target/debug/stockade
          expect() { "$stockade" doctor --json | jq -e --arg it "$1" '.chosen == $it'; }
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=1
          expect linux_landlock
          sudo "$stockade" setup --yes
          expect linux_namespaces
          docker run --rm --user 1000 --env HOME=/var/tmp --volume /var/tmp \
            --volume "$stockade:/stockade:ro" --security-opt seccomp=unconfined \
            --security-opt apparmor=stockade-init --security-opt systempaths=unconfined \
            ubuntu:24.04 /stockade doctor --json | jq -e '.chosen == "linux_namespaces"'
          sudo "$stockade" setup --remove --yes
          expect linux_landlock

  packages:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .github/in-debian sh -ec 'scripts/release; scripts/check-packages'
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/packages
          if-no-files-found: error

  # The one job that may write runs none of the project's code.
  release:
    if: github.ref_type == 'tag' && startsWith(github.ref_name, 'v')
    needs: [suite, apparmor, packages]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - name: Draft a release, if the tag is the packages' version
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          test -e "stockade-${GITHUB_REF_NAME#v}.tar.gz"
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
