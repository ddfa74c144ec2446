# docs/releasing.md explains the variables. A snapshot needs none of them.
version: 2
project_name: mcp-tether

env:
  - OWNER={{ or (index .Env "GITHUB_REPOSITORY_OWNER") "mcp-tether" }}

before:
  hooks:
    - mkdir -p completions
    - sh -c 'for shell in bash zsh fish; do go run . completion $shell > completions/mcp-tether.$shell || exit; done'

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/mcp-tether/mcp-tether/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

notarize:
  macos:
    - enabled: '{{ isEnvSet "MACOS_SIGN_P12" }}'
      sign:
        certificate: "{{ .Env.MACOS_SIGN_P12 }}"
        password: "{{ .Env.MACOS_SIGN_PASSWORD }}"
      notarize:
        issuer_id: "{{ .Env.MACOS_NOTARY_ISSUER_ID }}"
        key_id: "{{ .Env.MACOS_NOTARY_KEY_ID }}"
        key: "{{ .Env.MACOS_NOTARY_KEY }}"
        wait: true

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, CHANGELOG.md, docs/*.md, completions/*]

checksum:
  name_template: checksums.txt

nfpms:
  - formats: [deb, rpm, apk]
    description: &description Connects stdio MCP hosts to remote MCP servers
    homepage: &homepage https://github.com/{{ .Env.OWNER }}/mcp-tether
    maintainer: '{{ or (index .Env "PACKAGE_MAINTAINER") "The mcp-tether authors" }}'
    license: MIT
    section: utils
    recommends: [ca-certificates]
    contents:
      - src: LICENSE
        dst: /usr/share/doc/mcp-tether/copyright
      - src: completions/mcp-tether.bash
        dst: /usr/share/bash-completion/completions/mcp-tether
      - src: completions/mcp-tether.fish
        dst: /usr/share/fish/vendor_completions.d/mcp-tether.fish
      - src: completions/mcp-tether.zsh
        dst: /usr/share/zsh/vendor-completions/_mcp-tether
        packager: deb
      - src: completions/mcp-tether.zsh
        dst: /usr/share/zsh/site-functions/_mcp-tether
        packager: rpm
      - src: completions/mcp-tether.zsh
        dst: /usr/share/zsh/site-functions/_mcp-tether
        packager: apk

homebrew_casks:
  - description: *description
    homepage: *homepage
    skip_upload: &upload '{{ if isEnvSet "TAP_GITHUB_TOKEN" }}auto{{ else }}true{{ end }}'
    repository:
      owner: "{{ .Env.OWNER }}"
      name: '{{ or (index .Env "HOMEBREW_TAP") "homebrew-tap" }}'
      token: "{{ .Env.TAP_GITHUB_TOKEN }}"
    completions:
      bash: completions/mcp-tether.bash
      zsh: completions/mcp-tether.zsh
      fish: completions/mcp-tether.fish
    # Gatekeeper kills a quarantined binary that is not notarized, without a word. This is no
    # "hooks" entry, because that is written as a postflight stanza, which Homebrew deprecates.
    custom_block: |
      {{- if not (isEnvSet "MACOS_SIGN_P12") }}
      postflight_steps do
        on_macos do
          run "/usr/bin/xattr", args: ["-dr", "com.apple.quarantine", "{{ "{{staged_path}}" }}"], must_succeed: false
        end
      end
      {{- end }}

scoops:
  - description: *description
    homepage: *homepage
    license: MIT
    skip_upload: *upload
    repository:
      owner: "{{ .Env.OWNER }}"
      name: '{{ or (index .Env "SCOOP_BUCKET") "scoop-bucket" }}'
      token: "{{ .Env.TAP_GITHUB_TOKEN }}"

release:
  prerelease: auto
  github:
    owner: "{{ .Env.OWNER }}"
    name: mcp-tether
