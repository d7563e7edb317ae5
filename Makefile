# `make run`, `test`, `fuzz` and `soak` need only Go. `make image` needs Docker,
# and `make manifests` Helm. The other targets install the programs they need
# through scripts/install-tools.

SHELL := /usr/bin/env bash

TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice/conda
export PATH := $(TOOLS)/bin:$(PATH):/usr/local/sbin:/usr/sbin:/sbin

# The race detector needs cgo and a C compiler.
RACE = $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race)

# The settings of a release. Each other combination compiles every dependency
# again, so the checks that do without the race detector share this one.
STATIC = CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath"

.PHONY: build image dist manifests run test lint e2e e2e-first e2e-second fuzz soak bench

build:
	go build -o bin/sluice ./cmd/sluice

IMAGE ?= sluice:$(shell sed -n 's/^appVersion: //p' deploy/kubernetes/chart/Chart.yaml)

image:
	version=$${VERSION:-$$(scripts/version)} && docker build -f deploy/Dockerfile --build-arg VERSION="$$version" -t $(IMAGE) $(IMAGEFLAGS) .

# scripts/dist explains VERSION, PLATFORMS and DIST.
dist:
	@scripts/install-tools dist
	@scripts/dist

manifests:
	text=$$(scripts/render-manifests) && echo "$$text" >deploy/kubernetes/sluice.yaml

run: build
	bin/sluice run -c config.hcl.example

# Results are never taken from Go's cache, which does not know that a black-box
# test depends on the binary's sources. `make lint` runs all of vet, and a second
# run here would type-check every dependency again.
GOTEST = go test -count=1 -vet=off

# The race detector allocates, so tests that count allocations get a run without it.
test:
	$(GOTEST) $(if $(RACE),-race $(CONCURRENT),./...)
	$(if $(RACE),$(STATIC) $(GOTEST) $(SEQUENTIAL))
	$(if $(RACE),$(STATIC) $(GOTEST) -run Alloc ./proxy/...)

# It starts no goroutine, and the race detector would make its property tests take minutes.
SEQUENTIAL = ./sources/kubernetes/internal/translate
CONCURRENT = $$(go list ./... | grep -vFx "$$(go list $(SEQUENTIAL))")

# golangci-lint's cache holds file paths, so two checkouts that shared one would
# be told each other's findings.
lint:
	@scripts/install-tools lint
	$(STATIC) go vet -tags e2e ./...
	$(STATIC) GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache golangci-lint run ./...
	shellcheck .ci/run scripts/* deploy/debian/{postinst,prerm,postrm}
	actionlint

e2e:
	@scripts/install-tools e2e dist
	@$(MAKE) --no-print-directory --jobs 3 --output-sync e2e-first e2e-second $(E2E_REST:=.e2e)
	$(E2E) ./test/soak

# The tests of one process share its ports, and so take turns. They mostly wait,
# so three processes run at a time, each in namespaces of its own. The largest
# package is shared out by name, and each other takes the first place that is free.
E2E = $(STATIC) $(GOTEST) -p 1 -timeout 20m -tags e2e
FIRST_HALF = ^Test[A-L]
# Every other folder with tests is found, so that none can be forgotten.
E2E_REST = $(filter-out ./test/e2e,$(sort $(patsubst %/,%,$(dir $(shell find ./test/e2e -name '*_test.go')))))

e2e-first:
	$(E2E) -run '$(FIRST_HALF)' ./test/e2e

e2e-second:
	$(E2E) -skip '$(FIRST_HALF)' ./test/e2e

%.e2e:
	$(E2E) ./$*

# scripts/fuzz explains FUZZTIME, FUZZ and FUZZWORKERS.
fuzz:
	scripts/fuzz

SOAKTIME ?= 10m

soak:
	$(GOTEST) -tags e2e -v -timeout 0 -run TestSoak ./test/soak -soak.time $(SOAKTIME)

# Before Go 1.27, crypto/tls allocates for each read of its socket.
bench:
	@scripts/install-tools bench
	GOTOOLCHAIN=go1.27.3 go run ./test/bench $(BENCHFLAGS)
