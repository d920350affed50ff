# Nothing here needs a C compiler, and without one the binary is static.
export CGO_ENABLED ?= 0

.PHONY: build
build:
	go build -o bin/strata ./cmd/strata

.PHONY: test
test:
	go test ./...
