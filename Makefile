# Every target but dist and image uses Go's default build flags, so that all share one
# build cache: each other set of flags compiles Kubernetes again.

.PHONY: build test unit e2e lint

build:
	go build -o bin/tandem ./cmd/tandem

test: unit e2e

unit:
	go test ./...

# The tests build what they run. Compiling it first keeps that from starving the tests that wait.
e2e:
	go build ./test/cmd/... k8s.io/autoscaler/vertical-pod-autoscaler/pkg/updater
	GOWORK=off go -C test/cmd/clusterapi build -o /dev/null .
	go -C test test -count 1 -p 1 -parallel 4 -timeout 40m ./...

lint:
	go vet ./... ./test/...
	GOWORK=off go -C test/cmd/clusterapi vet .
	golangci-lint run ./... ./test/...
	actionlint

.PHONY: demo bench judge soak

demo:
	go -C test run ./cmd/demo

# PEER names a Cluster Autoscaler binary to compare with, and KARPENTER one of Karpenter's kwok provider,
# whose source is in KARPENTER_SOURCE. For BENCH_FLAGS, try -h.
BENCH_PEERS = $(if $(PEER),-peer $(abspath $(PEER))) \
	$(if $(KARPENTER),-karpenter $(abspath $(KARPENTER)) -karpenter-source=$(abspath $(KARPENTER_SOURCE)))
# Karpenter listens on every interface, so the run then gets a network namespace that has only loopback.
LOOPBACK_ONLY = unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' --

bench:
	go build ./cmd/tandem ./test/cmd/controlplane
	go build -o bin/bench ./test/cmd/bench
	$(if $(KARPENTER),$(LOOPBACK_ONLY)) bin/bench $(BENCH_PEERS) $(BENCH_FLAGS)

judge:
	TANDEM_JUDGE_SEEDS=$(or $(SEEDS),1-200) go -C test test -count 1 -timeout 2h -v ./judge

soak:
	TANDEM_SOAK=$(or $(DURATION),20m) go -C test test -count 1 -timeout 0 -v ./soak

.PHONY: manifests

# Renders deploy/manifests from the chart, and copies the CRD into it. Needs helm.
manifests:
	TANDEM_REQUIRE_TOOLS=1 go test -count 1 ./deploy -run AreFresh -update

.PHONY: generate promises dist image

# Rewrites the flags page, the JSON Schemas and the expected reports. Review the diff.
generate:
	go test ./internal/flags ./internal/report ./internal/testing/promises ./cmd/tandem -update -skip 'Stay$$'

# Records today's commands, flags, JSON fields, metrics and exported signatures as promised.
promises:
	go test ./internal/testing/promises ./cmd/tandem -update -run 'Stay$$'

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
CHART = $(dir $(firstword $(wildcard deploy/*/Chart.yaml deploy/*/*/Chart.yaml)))
# Helm wants a semantic version, so an untagged build keeps the chart's own.
CHART_VERSION = $(if $(filter v%,$(VERSION)),--version $(VERSION:v%=%) --app-version $(VERSION))
BUILD_STATIC = CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$(VERSION)"
SHA256SUM = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

# Each platform compiles Kubernetes anew. For one: make dist PLATFORMS=linux/amd64
dist:
	rm -rf dist
	helm package $(CHART) --destination dist $(CHART_VERSION)
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=tandem_$(VERSION)_$${os}_$${arch}; \
		GOOS=$$os GOARCH=$$arch $(BUILD_STATIC) -o dist/$$name/tandem ./cmd/tandem; \
		cp -R LICENSE *.md docs examples deploy dist/$$name/; \
		find dist/$$name -name '*.go' -delete; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(SHA256SUM) *.tar.gz *.tgz > checksums.txt

ARCHS ?= amd64 arm64

# Writes dist/tandem-image.tar, or with IMAGE=REGISTRY/REPOSITORY:TAG pushes there.
image:
	set -e; for arch in $(ARCHS); do GOOS=linux GOARCH=$$arch $(BUILD_STATIC) -o bin/linux_$$arch/tandem ./cmd/tandem; done
	mkdir -p dist
	go run ./deploy/image -version $(VERSION) $(if $(IMAGE),-push $(IMAGE),-file dist/tandem-image.tar) $(ARCHS:%=bin/linux_%/tandem)

.PHONY: faults

faults:
	go test -count 1 -timeout 0 -v ./internal/testing/faultsim -run Invariants -first $(or $(FIRST),1) -seeds $(or $(SEEDS),5000)
