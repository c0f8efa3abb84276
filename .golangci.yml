version: "2"

run:
  allow-parallel-runners: true
  relative-path-mode: wd

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - lll
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - wastedassign
  settings:
    govet:
      enable: [nilness, unusedwrite]
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: unconditional-recursion
        - name: waitgroup-by-value
  exclusions:
    # Unchecked Close, Flush, Remove and printing.
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
