# The test programs come last: their folder also holds a git and an openssl.
export PATH := $(PATH):$(CURDIR)/.tools/bin

# The binary is static, and tests share its build cache.
export CGO_ENABLED ?= 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
GOTESTSUM := go run gotest.tools/gotestsum@v1.13.0 --format pkgname

.PHONY: build demo tools test lint bench crds

build:
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/snug ./cmd/snug

demo: build
	bin/snug demo

tools:
	@.ci/tools

test: tools
	$(GOTESTSUM) -- -count=1 -timeout 15m ./...

lint: tools
	go vet ./...
	golangci-lint run ./...

bench:
	go test -run '^$$' -bench . -benchmem ./...

crds:
	.ci/crds
