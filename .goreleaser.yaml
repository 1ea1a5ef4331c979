version: 2
project_name: anpctl

before:
  hooks:
    - go run ./internal/dev/manuals .release

builds:
  - main: ./cmd/anpctl
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/anpctl/anpctl/cmd.releaseVersion={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - CHANGELOG.md
      - docs/*
      - { src: .release/completions/*, dst: completions, strip_parent: true }
      - { src: .release/man/*, dst: man, strip_parent: true }

nfpms:
  - formats: [deb]
    maintainer: The anpctl maintainers
    description: Build, sign, verify, send and inspect Agent Network Protocol messages
    section: net
    recommends: [ca-certificates]
    contents:
      - { src: .release/completions/anpctl.bash, dst: /usr/share/bash-completion/completions/anpctl }
      - { src: .release/completions/anpctl.zsh, dst: /usr/share/zsh/vendor-completions/_anpctl }
      - { src: .release/completions/anpctl.fish, dst: /usr/share/fish/vendor_completions.d/anpctl.fish }
      - { src: .release/man/*, dst: /usr/share/man/man1/ }
      - { src: README.md, dst: /usr/share/doc/anpctl/README.md }
      - { src: docs/*, dst: /usr/share/doc/anpctl/docs/ }

snapshot:
  version_template: 0.1.0-dev.g{{ .ShortCommit }}

checksum:
  name_template: checksums.txt

# CHANGELOG.md is written by hand.
changelog:
  disable: true

# The module path is not published, so there is nowhere to upload to.
release:
  disable: true
