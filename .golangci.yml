version: "2"

run:
  build-tags: [e2e, faults]

linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert]
  exclusions:
    rules:
      # The generators find conversions and defaults by these names.
      - linters: [staticcheck]
        text: "ST1003.*(Convert|SetDefaults)_"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
