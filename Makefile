export CGO_ENABLED = 0
VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null)
BINDIR ?= $(HOME)/.local/bin

.PHONY: build engine install run test lint demo e2e bench package clean

build:
	go build -trimpath -ldflags '-s -w -X github.com/tooltrail/tooltrail/internal/version.tag=$(VERSION)' -o bin/ ./cmd/...

engine: build
	bin/tooltrail engine install

# install replaces a file and never writes into it, so running hooks are safe.
install: build
	install -d '$(BINDIR)'
	install bin/tooltrail bin/tooltrail-hook '$(BINDIR)'

run: install engine
	'$(BINDIR)/tooltrail' install
	exec '$(BINDIR)/tooltrail' serve

# Tests run programs that they build themselves, which the test cache cannot see.
test: engine
	go test -count 1 -timeout 15m ./...

lint:
	go vet -tags e2e ./...
	golangci-lint run ./...
	cd bench && go vet ./... && golangci-lint run ./...

demo: engine
	go run ./demo

e2e: engine
	go test -tags e2e -count 1 -timeout 40m ./e2e/...

# BENCHFLAGS=-calls=/ABSOLUTE/FILE draws the work from recorded calls. docs/performance.md has the larger runs.
bench: export COLLECTORTEST_BIN = $(CURDIR)/bin
bench: export PATH := $(CURDIR)/bin:$(PATH)
bench: engine
	cd bench && go test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 1h ./pipeline ./verify $(BENCHFLAGS)
	cd bench && go run ./redact $(BENCHFLAGS)
	cd bench && dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && go run ./history -n 100000 -dir "$$dir/history" $(BENCHFLAGS)

package:
	deploy/package.sh

clean:
	rm -rf bin dist
