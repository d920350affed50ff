version: "2"

run:
  build-tags: [e2e, faults, stores, alerts, pods]

linters:
  default: standard
  enable: [durationcheck, nolintlint]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
