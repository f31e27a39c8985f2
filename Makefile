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
