# What is shipped is static. Every other target leaves cgo as Go sets it, and so
# shares its build with a plain "go run" or "go test". Go turns cgo off by itself
# where there is no C compiler.
build cross e2e-pods e2e-pods-short: export CGO_ENABLED = 0

.PHONY: build
build:
	go build -o bin/strata ./cmd/strata

.PHONY: test
test:
	go test -timeout 20m ./...
	go -C examples/backups test ./...
	go -C examples/mirrors test ./...

.PHONY: race
race:
	CGO_ENABLED=1 go test -race -vet=off -timeout 60m $(RACE_FLAGS) $(or $(RACE_PACKAGES),./...)
	$(if $(RACE_PACKAGES),,CGO_ENABLED=1 go -C examples/backups test -race -vet=off -timeout 60m $(RACE_FLAGS) ./...)

.PHONY: generate
generate: manifests
	hack/update-codegen.sh

.PHONY: verify-generated
verify-generated:
	hack/verify-codegen.sh

MODULES = $(dir $(wildcard go.mod artifacts/*/go.mod examples/*/go.mod test/*/go.mod test/*/*/go.mod))

# The example builds against this tree, so its go.mod must follow the root's.
.PHONY: tidy
tidy:
	set -e; for module in $(MODULES); do go -C $$module mod tidy; done

# golangci-lint's cache holds the paths of files. Shared with another checkout, it
# would report that checkout's generated code and ignore its nolint comments.
# The benchmark's peers are left out, as CI has no time to compile them.
.PHONY: lint
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/golangci-lint-cache
lint:
	hack/install-tools.sh golangci-lint
	set -e; for module in $(filter-out test/bench/%,$(MODULES)); do \
		go -C $$module vet -tags e2e,faults,stores,alerts,pods ./...; \
		(cd $$module && '$(abspath $(or $(STRATA_TOOLS),bin))/golangci-lint' run --config '$(CURDIR)/.golangci.yml' ./...); \
	done

# Fails if the exported API under pkg/ breaks the recorded one.
.PHONY: apidiff
apidiff:
	go run ./hack/apidiff

# Run at each release, so that what it added is kept too.
.PHONY: apidiff-record
apidiff-record:
	go run ./hack/apidiff -record

.PHONY: verify-install
verify-install:
	hack/verify-install.sh

PLATFORMS ?= darwin/arm64 linux/arm64

.PHONY: cross
cross:
	set -e; for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -o '$(DIST)'/$$platform/strata ./cmd/strata; \
	done

IMAGE ?= strata:dev
DIST ?= dist

# An image tarball, with no container engine. GOARCH chooses the architecture.
.PHONY: image
image:
	GOOS=linux CGO_ENABLED=0 go build -ldflags '-s -w' -o '$(DIST)/linux/strata' ./cmd/strata
	GOOS= GOARCH= go -C artifacts/image run . -binary '$(abspath $(DIST))/linux/strata' -tag '$(IMAGE)' -output '$(abspath $(DIST))/strata-image.tar'

.PHONY: manifests
manifests:
	go run ./cmd/strata manifests --image strata:dev >artifacts/deploy/strata.yaml

# Real etcd, kube-apiserver, kube-controller-manager and kubectl on loopback.
# The tests mostly wait for controllers, so more run at once than there are cores.
.PHONY: e2e
e2e:
	hack/install-tools.sh
	go -C test/e2e test -tags e2e -count=1 -parallel 8 -timeout 25m $(E2E_FLAGS)
	go -C test/adopt test -tags e2e -count=1 -parallel 3 -timeout 25m -skip TestMishap $(E2E_FLAGS)
	go test -tags e2e -count=1 -parallel 16 -timeout 25m ./test/webhook $(E2E_FLAGS)
	go -C examples/mirrors test -tags e2e -count=1 -run TestTheManagersWebhook $(E2E_FLAGS)
	$(if $(E2E_FLAGS),,$(MAKE) parity)

# Three nodes with real kubelets, in Linux namespaces of their own. It needs root on Debian.
LAST_RELEASE = 35ecefe
.PHONY: e2e-pods e2e-pods-short
e2e-pods:
	hack/install-tools.sh helm3 helm4 strata-$(LAST_RELEASE)
	$(MAKE) e2e-pods-short PODS_TESTS='$(or $(PODS_TESTS),.)' PODS_FLAGS='-max-pause 2s $(PODS_FLAGS)'

# The part of it that CI has time for. It fails on a write that fails, but not on a pause, which a busy machine also causes.
e2e-pods-short:
	hack/install-tools.sh etcd kubectl kube-apiserver kube-controller-manager nodes
	$(MAKE) image IMAGE=localhost/strata:v1 DIST='$(DIST)/pods'
	go test -tags pods -count=1 -timeout 90m -v -exec '$(CURDIR)/test/pods/isolate.sh' ./test/pods \
		-run '$(or $(PODS_TESTS),TestInstallUpgradeAndUninstall)' -dist '$(abspath $(DIST))/pods' -last-release $(LAST_RELEASE) $(PODS_FLAGS)

# The same requests to kube-apiserver and to Strata. CONTRIBUTING.md shows how to give it other CRDs.
.PHONY: parity
parity:
	hack/install-tools.sh etcd kube-apiserver kubectl
	go test -tags e2e -count=1 -timeout 25m ./test/parity $(PARITY_FLAGS)

# What else can go wrong in an adoption, for which make e2e has no time.
.PHONY: e2e-adopt
e2e-adopt:
	hack/install-tools.sh
	hack/install-tools.sh strata-$(LAST_RELEASE)
	go -C test/adopt test -tags e2e -count=1 -parallel 2 -timeout 60m -run TestMishap -last-release $(LAST_RELEASE) $(E2E_FLAGS)

# How long adopting a group, and undoing that, pauses writes at 100 objects and at 10,000.
.PHONY: bench-adopt
bench-adopt:
	hack/install-tools.sh etcd kube-apiserver kubectl
	go -C test/adopt test -tags e2e -run '^$$' -bench Pause -benchtime 1x -timeout 60m

# The stores and clusters of docs/reference/supported.md. It needs a C compiler, and is too slow for CI.
STORES ?= etcd-3.5.11 kine-0.14.9 kine-0.17.8 kine-postgres-0.17.8
STORE_TESTS ?= EveryCommand|LiveUntil|AutoMigrate$$|Callers$$|QuarantineNever|Recover$$|RetireKeeps
OLDEST_KUBERNETES = 1.30.3
OLDEST_TOOLS = $(or $(STRATA_TOOLS),bin)/kubernetes-$(OLDEST_KUBERNETES)
.PHONY: stores oldest-cluster
stores:
	hack/install-tools.sh etcd-3.4.16 etcd-3.5.11 $(STORES)
	go test -tags stores -count=1 ./test/storage -run 'TooOldAnEtcd|TheOldestEtcd|EtcdWithLogins'
	set -e; for store in $(STORES); do go test -tags stores -count=1 -timeout 30m ./test/storage -run '$(STORE_TESTS)' -bench 'Commands/^1000$$' -benchtime 1x -store $$store; done

# This build and the last release, side by side on one etcd.
.PHONY: upgrade
upgrade:
	hack/install-tools.sh strata-$(LAST_RELEASE)
	go test -tags stores -count=1 ./test/storage -run SideBySideWithTheLastRelease -release '$(abspath $(or $(STRATA_TOOLS),bin))/strata-$(LAST_RELEASE)'

oldest-cluster:
	KUBERNETES_VERSION=$(OLDEST_KUBERNETES) $(MAKE) e2e STRATA_TOOLS='$(OLDEST_TOOLS)' \
		E2E_FLAGS="-run='LifeOfAnInstallation|KubectlThroughTheHost|GarbageCollectionBothWays|ReplicasThatStart|ThreeEtcdMembers|TheManifests' $(E2E_FLAGS)"

# artifacts/monitoring, evaluated by promtool on what real servers report.
.PHONY: alerts
alerts:
	hack/install-tools.sh promtool
	go test -tags alerts -count=1 ./test/storage -run TestAlerts

# The server and the webhook against CRDs with other conversion webhooks. BENCH_FLAGS=-help lists the options.
.PHONY: bench
bench:
	hack/install-tools.sh etcd etcdctl kube-apiserver kubectl
	go run ./test/bench $(BENCH_FLAGS)

# Strata at 10,000 objects and at 250,000, with enough requests to span a large heap's garbage collections.
.PHONY: bench-scale
bench-scale:
	$(MAKE) bench BENCH_FLAGS='-scale -requests 5000 -rounds 3 -lists 2 $(BENCH_FLAGS)'

# The storage commands at 10,000 objects and at 100,000, against rewriting a CRD's objects.
.PHONY: bench-storage
bench-storage:
	$(MAKE) bench BENCH_FLAGS='-storage $(BENCH_FLAGS)'

# Start-up and memory with the CRDs at the path API, against kube-apiserver.
API ?= artifacts/examples/crd
.PHONY: bench-startup
bench-startup:
	$(MAKE) bench BENCH_FLAGS='-api "$(API)" $(BENCH_FLAGS)'

# One round of faults in each of two systems. CONTRIBUTING.md has the long run.
FAULTS ?= 14
SYSTEMS ?= 2
SEED ?= 1
.PHONY: faults
faults:
	go test -tags faults -count=1 -timeout 0 -parallel $(SYSTEMS) -v ./test/faults -faults $(FAULTS) -systems $(SYSTEMS) -seed $(SEED)

# Drawn APIs against the reference model. CONTRIBUTING.md has the method.
APIS ?= 5000
SERVER_APIS ?= 100
.PHONY: model model-server
model:
	GOGC=800 go test -count=1 -timeout 0 -v ./test/model -run TestDrawnAPIs -apis $(APIS) -seed $(SEED) $(MODEL_FLAGS)

model-server:
	go test -count=1 -timeout 0 -v ./test/model -run TestOnARealServer -server-apis $(SERVER_APIS) -seed $(SEED)

# The model's writes and strata check, on real CRDs with the webhook: for drawn APIs, and for the CRDs and rules at the paths API.
WEBHOOK_APIS ?= 200
.PHONY: model-webhook check-webhook
model-webhook:
	hack/install-tools.sh etcd kube-apiserver kubectl
	go test -tags e2e -count=1 -parallel 8 -timeout 0 -v ./test/webhook -run 'TheModelsWrites|CheckPassesForDrawnAPIs' \
		-apis $(WEBHOOK_APIS) -checked-apis $$(($(WEBHOOK_APIS) / 20)) -seed $(SEED)

check-webhook:
	hack/install-tools.sh etcd kube-apiserver kubectl
	go test -tags e2e -count=1 -parallel 4 -timeout 0 -v ./test/webhook -run CheckPassesForFiles -api '$(abspath $(API))'
