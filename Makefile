# Every target but dist uses Go's default build flags, so that all share one
# build cache: each other set of flags compiles Kubernetes again.

.PHONY: build test unit e2e lint

build:
	go build -o bin/tandem ./cmd/tandem

test: unit e2e

unit:
	go test ./...

e2e:
	go -C test test -count 1 -p 1 -parallel 3 -timeout 40m ./...

lint:
	go vet ./... ./test/...
	golangci-lint run ./... ./test/...

.PHONY: demo bench judge soak

demo:
	go -C test run ./cmd/demo

# PEER names a Cluster Autoscaler binary to compare with. For BENCH_FLAGS, try -h.
bench:
	go -C test run ./cmd/bench $(if $(PEER),-peer $(abspath $(PEER))) $(BENCH_FLAGS)

judge:
	TANDEM_JUDGE_SEEDS=$(or $(SEEDS),1-200) go -C test test -count 1 -timeout 2h -v ./judge

soak:
	TANDEM_SOAK=$(or $(DURATION),20m) go -C test test -count 1 -timeout 0 -v ./soak

.PHONY: manifests

# Renders deploy/manifests from the chart, and copies the CRD into it. Needs helm.
manifests:
	TANDEM_REQUIRE_TOOLS=1 go test -count 1 ./deploy -run AreFresh -update
