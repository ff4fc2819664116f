version: "2"

run:
  build-tags: [guest]

linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - misspell
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    errorlint:
      # Raw system calls return a bare Errno, which == compares well.
      comparison: false
    nolintlint:
      require-explanation: true
      require-specific: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
