version: "2"

run:
  build-tags: [e2e]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - fatcontext
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - sloglint
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      # Text for a person or a client: if it cannot be written, there is nobody to tell.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # A test may go on after a failed check of an error, to report the rest.
      disable: [require-error]
  exclusions:
    rules:
      # Where a failed Close can lose data, the code checks it; elsewhere nothing can be done.
      - linters: [errcheck]
        text: Error return value of `.*\.Close` is not checked

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sluice/sluice]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
