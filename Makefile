# docs/testing.md explains the test targets and their variables.

GUEST  ?= bookworm
GUESTS := bullseye bookworm trixie
CROSS  := darwin/arm64 windows/amd64 linux/arm64

.PHONY: build test test-race lint cross test-guest test-guest-all guest-image bench bench-guest test-load test-soak fuzz clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/memcap ./cmd/memcap

# The black-box tests build memcap themselves, unseen by Go's cache of results.
test:
	CGO_ENABLED=0 go test -count=1 ./...

test-race:
	go test -race -count=1 ./...

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "gofmt -w" $$unformatted; exit 1; }
	CGO_ENABLED=0 go vet -tags guest ./...
	CGO_ENABLED=0 golangci-lint run

cross:
	@set -e; for target in $(CROSS); do \
		echo "build and vet $$target"; \
		export CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/}; \
		go build -o /dev/null ./cmd/memcap; \
		go vet ./...; \
	done

# quoted passes a variable on as typed, so that a pattern may hold $ and |.
quoted = '$(subst ','\'',$(value $(1)))'

test-guest:
	@CGO_ENABLED=0 go run ./integration/guest -guest $(GUEST) -as $(call quoted,WHO) -run $(call quoted,RUN) \
		-bench $(call quoted,BENCH) -script $(call quoted,SCRIPT) -test-flags $(call quoted,TESTFLAGS) \
		$(if $(TIMEOUT),-timeout $(TIMEOUT)) $(if $(CPUS),-cpus $(CPUS))

test-guest-all:
	@status=0; for guest in $(GUESTS); do $(MAKE) --no-print-directory test-guest GUEST=$$guest || status=1; done; exit $$status

guest-image:
	CGO_ENABLED=0 go run ./integration/guest -guest $(GUEST) -image

bench = CGO_ENABLED=0 go test ./integration -timeout 30m -run '^$$' -bench '$(1)' -benchtime $(2)

# Each benchmark runs memcap and its peer in turns, and prints their ratio.
bench:
	@$(call bench,Start,1000x)
	@$(call bench,Relay,7x)
	@$(call bench,Footprint,1x)
	@$(call bench,Deadline,30x)
	@$(call bench,Build,11x)
	@$(MAKE) --no-print-directory bench-guest

bench-guest:
	@$(MAKE) --no-print-directory test-guest CPUS=2 BENCH='Start/cli/(cgroup|systemd)' TESTFLAGS=-test.benchtime=40x

# The smaller run is there to compare with: the time for each should not grow.
test-load:
	go test -race -count=1 ./supervisor -run TestLoad -v -runs 1000
	go test -race -count=1 -timeout 60m ./supervisor -run TestLoad -v -runs 10000

test-soak:
	CGO_ENABLED=0 go test -count=1 -timeout 30m ./integration -run TestPoolSoak -v -soak 2000

FUZZTIME ?= 10m

fuzz:
	@set -e; for file in $$(grep -rl '^func Fuzz' --include='*_test.go' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			go test $$(dirname $$file) -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME); \
		done; \
	done

clean:
	rm -rf bin dist

-include dist.mk
