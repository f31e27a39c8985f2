# Publishes the archives, the image and the chart for each version tag. docs/releasing.md has the settings that it needs.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      VERSION: ${{ github.ref_name }}
      REPOSITORY: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_NAMESPACE }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ vars.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_TOKEN || github.token }}
      - name: Test
        run: make unit
      - name: Build the archives and the chart
        run: |
          yq --inplace '.image.repository = strenv(REPOSITORY) + "/tandem"' deploy/chart/values.yaml
          make dist
      - name: Push the image
        run: make image IMAGE="$REPOSITORY/tandem:$VERSION"
      - name: Push the chart
        run: helm push dist/tandem-*.tgz "oci://$REPOSITORY/charts" --registry-config ~/.docker/config.json
      - name: Publish the release
        run: gh release create "$VERSION" --verify-tag --notes-file CHANGELOG.md dist/*.tar.gz dist/*.tgz dist/checksums.txt
        env:
          GH_TOKEN: ${{ github.token }}
