name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binaries:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-14, target: aarch64-apple-darwin }
          - { runner: macos-14, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal --target "$TARGET"
      - run: cargo +1.100 build --locked --release --target "$TARGET"
      - run: tar -czf "tidegate-$TARGET.tar.gz" LICENSE -C "target/$TARGET/release" tidegate
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.tar.gz"

  image:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    env:
      # Set this repository variable to the registry's host.
      REGISTRY: ${{ vars.IMAGE_REGISTRY }}
      PASSWORD: ${{ secrets.IMAGE_REGISTRY_TOKEN || github.token }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          image="${REGISTRY:?set the repository variable IMAGE_REGISTRY}/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker build --tag "$image" .
          docker run --rm "$image" tidegate demo --for 5s
          docker login --username "$GITHUB_ACTOR" --password-stdin "$REGISTRY" <<<"$PASSWORD"
          docker push "$image"

  publish:
    needs: [binaries, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum ./*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz SHA256SUMS
