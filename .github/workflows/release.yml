name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  release:
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write # for npm's trusted publishing and provenance
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: .github/.go-version
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: goreleaser/goreleaser-action@v7
        with:
          version: v2.11.2
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          TAP_GITHUB_TOKEN: ${{ secrets.TAP_GITHUB_TOKEN }}
          HOMEBREW_TAP: ${{ vars.HOMEBREW_TAP }}
          SCOOP_BUCKET: ${{ vars.SCOOP_BUCKET }}
          PACKAGE_MAINTAINER: ${{ vars.PACKAGE_MAINTAINER }}
          MACOS_SIGN_P12: ${{ secrets.MACOS_SIGN_P12 }}
          MACOS_SIGN_PASSWORD: ${{ secrets.MACOS_SIGN_PASSWORD }}
          MACOS_NOTARY_ISSUER_ID: ${{ secrets.MACOS_NOTARY_ISSUER_ID }}
          MACOS_NOTARY_KEY_ID: ${{ secrets.MACOS_NOTARY_KEY_ID }}
          MACOS_NOTARY_KEY: ${{ secrets.MACOS_NOTARY_KEY }}
      - name: Wrap the binaries
        run: go run ./packaging
      - name: Publish the bundle
        run: gh release upload "$GITHUB_REF_NAME" dist/*.mcpb
        env:
          GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}
      - name: Publish to npm
        # The platforms go first, so that no install finds the launcher without its binary.
        run: |
          version=${GITHUB_REF_NAME#v}
          tag=latest
          if [[ $version == *-* ]]; then tag=next; fi
          if [[ $NPM_TOKEN ]]; then
            registry=$(npm config get registry)
            npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          fi
          for tarball in ./dist/npm/mcp-tether-*-*-"$version".tgz ./dist/npm/mcp-tether-"$version".tgz; do
            npm publish --provenance --access public --tag "$tag" "$tarball"
          done
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
