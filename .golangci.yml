version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # A command's output remembers a failed write and fails the command at exit.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    errorlint:
      # io.EOF is compared with == by contract.
      comparison: false
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    rules:
      # Where Close can lose data, the code checks it. Elsewhere there is nothing to do about it.
      - linters: [errcheck]
        text: 'Error return value of `.*\.Close(Now)?` is not checked'
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/anpctl/anpctl]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
