name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          # go.mod names the first patch release, which lacks every fix since.
          go-version: "1.26"
          check-latest: true
      - uses: mamba-org/setup-micromamba@v2
      # Chromium's sandbox needs user namespaces, which Ubuntu denies it.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: make dist VERSION="$GITHUB_REF_NAME"

      # The image goes first, since the chart names it.
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          username: ${{ vars.IMAGE_USER }}
          password: ${{ secrets.IMAGE_TOKEN }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: cmd/snug/Dockerfile
          platforms: linux/amd64,linux/arm64
          build-args: VERSION=${{ github.ref_name }}
          tags: snugbot/snug:${{ github.ref_name }}
          push: true

      - run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes --verify-tag --prerelease="$PRERELEASE"
        env:
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
          GH_TOKEN: ${{ github.token }}
