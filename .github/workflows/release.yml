# Builds the packages. On a tag such as v1.2.3, it also drafts a release with them.
name: Release

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    strategy:
      matrix:
        # A program runs on the C library that it was built with, and on later ones.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Install Rust
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --no-self-update
          rustup override set "$rust"
      - run: scripts/package-tarball
      - name: Check the tag against the program
        if: github.ref_type == 'tag'
        run: test "$(target/release/kubewright --version)" = "kubewright ${GITHUB_REF_NAME#v}"
      - name: Build and try the .deb
        if: runner.os == 'Linux'
        run: |
          scripts/package-deb
          sudo apt-get install -qq ./target/packages/*.deb
          /usr/bin/kubewright validate -f /usr/share/doc/kubewright/examples/minimal.yaml
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: target/packages/

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {pattern: packages-*, merge-multiple: true}
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum kubewright* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes kubewright* SHA256SUMS
