# Run "make help" for the targets.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

# The Kubernetes release that the tests, the demo and the benchmarks start.
export K8S_VERSION ?= 1.34.3
OLDEST_K8S_VERSION := 1.30.3

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
OVERLAY ?= config/kustomize/standalone
KUBECTL ?= kubectl
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/belay
CONTROLLER_GEN_VERSION := v0.23.0
CONTROLLER_GEN := $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint

UNIT_PACKAGES = $(shell go list ./... | grep -v /test/)
E2E_PACKAGES = $(shell go list ./test/... | grep -v /faults)
RACE_E2E_PACKAGES = ./test/e2e/policies ./test/e2e/locks ./test/e2e/background
# These need the server's usual speed, and the race detector makes it several times slower.
RACE_E2E_SKIP = TestTheLargestConfigMapIsJudged|TestAPolicyThatRunsOutOfTime

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: demo
demo: build-demo ## Show Belay at work on a throwaway control plane.
	@exec bin/demo

.PHONY: run
run: build-demo ## Start that control plane with Belay, and keep it up until Ctrl-C.
	@exec bin/demo -stay

# Not "go run", which would not pass a SIGTERM on, and so leave the cluster running.
.PHONY: build-demo
build-demo:
	@echo 'Building Belay. The first build takes some minutes.'
	@go build -ldflags='-s -w' -o bin/ ./hack/demo ./cmd/...

.PHONY: build
build: ## Build the server and the kubectl plugin into bin/.
	go build -ldflags='-s -w' -o bin/ ./cmd/...

.PHONY: test
test: test-unit test-e2e ## Run every test but the slow ones of test-faults.

.PHONY: test-unit
test-unit: ## Run the tests that need no control plane.
	go test $(UNIT_PACKAGES)

# Never cached: the go command cannot see that these tests depend on the programs that they build.
.PHONY: test-e2e
test-e2e: build ## Run the tests on a real control plane.
	go test -count=1 -p 2 -parallel 6 -timeout 30m $(E2E_PACKAGES)

.PHONY: test-faults
test-faults: build ## Run the slow tests that break things around two replicas.
	go test -count=1 -timeout 30m ./test/e2e/faults

.PHONY: test-oldest
test-oldest: ## Run test-e2e on the oldest supported Kubernetes, 1.30.
	env -u KUBEBUILDER_ASSETS $(MAKE) test-e2e K8S_VERSION=$(OLDEST_K8S_VERSION)

.PHONY: test-race
test-race: test-race-unit test-race-e2e ## Run test-race-unit and test-race-e2e.

.PHONY: test-race-unit
test-race-unit: ## Run the unit tests under the race detector.
	go test -race $(UNIT_PACKAGES)

# Only the server is built with the detector. A report in the log of any replica fails the run.
.PHONY: test-race-e2e
test-race-e2e: ## Test locks, policies and background runs on a server that is built with the race detector.
	BELAY_RACE=true go test -count=1 -p 2 -parallel 6 -timeout 30m -skip '$(RACE_E2E_SKIP)' $(RACE_E2E_PACKAGES)

.PHONY: bench
bench: ## Measure speed and memory (about 5 minutes, Linux). ARGS=-docs also writes the figures into docs/.
	@go run ./test/bench $(ARGS)

.PHONY: bench-scale
bench-scale: ## Measure large installations (6 to 12 minutes, Linux). ARGS takes -size=0.05, -parts=pods and -docs.
	@go run ./test/bench -scale $(ARGS)

# A cache for each checkout: cached findings name files by their whole path, and another checkout's would escape
# their nolint comments and exclusions.
.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint.
	go vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" $(GOLANGCI_LINT) run

.PHONY: fmt
fmt: $(GOLANGCI_LINT) ## Format the Go code, and wrap it at 120 columns. Long strings and comments are left to you.
	$(GOLANGCI_LINT) fmt

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Write the CRDs, RBAC, webhook configurations and deep-copy code.
	$(CONTROLLER_GEN) object crd rbac:roleName=belay webhook \
		paths='{./api/...,./internal/...,./pkg/webhooks/...,./cmd/webhook/...}' output:crd:dir=config/crd
	$(CONTROLLER_GEN) crd paths=github.com/openreports/reports-api/apis/openreports.io/v1alpha1 \
		output:crd:dir=config/kustomize/components/reports
	go run ./hack/conditions

.PHONY: verify
verify: ## Fail if go.mod or a generated file is not current.
	go mod tidy -diff
	@before=$$(mktemp -d); trap 'rm -r "$$before"' EXIT; cp -R api config "$$before"; \
		$(MAKE) --no-print-directory generate; diff -ru "$$before/api" api; diff -ru "$$before/config" config

.PHONY: bench-cli
bench-cli: ## Measure check against kubectl's dry run, and on 5,000 objects.
	go test -run '^$$' -bench Check -benchtime 1x ./test/e2e/cli

.PHONY: bench-audits
bench-audits: ## Measure background runs on 2,000 and 20,000 Pods (15 to 20 minutes, Linux). PODS sets the larger number.
	go test -run '^$$' -bench Audits -benchtime 1x -timeout 30m ./test/e2e/background -args -pods=$(or $(PODS),20000)

.PHONY: dist
dist: ## Build the kubectl plugin's archives for PLATFORMS, with checksums, into dist/.
	go run ./hack/dist -version '$(VERSION)' -platforms '$(PLATFORMS)' -out $(DIST)

.PHONY: image
image: ## Build the OCI image for amd64 and arm64 into dist/image.
	go run ./hack/image -version '$(VERSION)' -layout $(DIST)/image

.PHONY: deploy
deploy: ## Push the image to IMG, and install OVERLAY with it on the current context.
	@test -n '$(IMG)' || { echo 'Set IMG, as in: make deploy IMG=registry.example/belay:v1' >&2; exit 2; }
	go run ./hack/image -version '$(VERSION)' -push '$(IMG)' -overlay '$(OVERLAY)' -kustomization $(DIST)/deploy
	$(KUBECTL) apply -k $(DIST)/deploy

$(CONTROLLER_GEN):
	GOBIN=$(@D) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)

$(GOLANGCI_LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix $(dir $(@D)) --channel conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi
