- id: strata-lint
  name: strata lint
  description: Checks CRDs and their conversion rules. It builds strata from this repository.
  language: golang
  entry: strata lint
  args: [--api, config/crd/bases]
  files: \.(ya?ml|json)$
  pass_filenames: false
- id: strata-lint-system
  name: strata lint
  description: Checks CRDs and their conversion rules, with the strata on the PATH.
  language: system
  entry: strata lint
  args: [--api, config/crd/bases]
  files: \.(ya?ml|json)$
  pass_filenames: false
