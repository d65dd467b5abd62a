.PHONY: run test lint embedded binary dist check-install check-archive check-git check-crate dependencies simulate chaos failover upgrade outage bench endurance

# The archive and the long runs use an optimised build. PROFILE=dev starts sooner.
PROFILE = release
SEEDS = 5000
FROM = 0
MESSAGES ?= 100000
KILLS = 50
FREEZES = 5
SILENCES = 5
STALL_SECONDS = 20
DISASTERS = 3
MINUTES = 25
OUTAGE_SECONDS = 600
ROUNDS = 3
RATE = 200

LONG_RUN = cargo test --locked --profile $(PROFILE)
BENCH = cargo bench --locked --profile $(PROFILE) --bench lifecycle --
BINARY = $(or $(CARGO_TARGET_DIR),target)/$(patsubst dev,debug,$(PROFILE))/remito

# Many tests wait for a server or a timeout, so one test for each core would leave a small machine idle.
ifneq ($(filter 2 3,$(shell getconf _NPROCESSORS_ONLN)),)
test: export RUST_TEST_THREADS ?= 4
endif

# The service on SQLite, with the sandbox provider and sample messages.
run:
	cargo run --locked -- demo

# Every test, on SQLite and on a throwaway PostgreSQL. ONLY=word runs those with it in their name.
# Programs that they need and that are not installed are fetched into target/tools, unless FETCH=no.
test:
	cargo build --locked --workspace --examples
	PG_SETTINGS="-c fsync=off" scripts/with-tools scripts/with-postgres cargo test --locked --workspace $(ONLY)

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	shellcheck .ci/run scripts/*
	scripts/lint-python
	scripts/lint-js

# The first release's Rust example, unchanged, on the library without its optional parts.
embedded:
	cargo build --locked --no-default-features --example first_release

binary:
	cargo build --locked --profile $(PROFILE) --bin remito

# An archive of the binary, completions, example settings, service files and manual, with its checksum, in target/dist.
dist: binary
	scripts/build-archive "$(BINARY)"

# The main job (submit, send, webhook, trace) from each way of getting Remito, outside the checkout.
check-install: check-archive check-git check-crate

check-archive: binary
	archive=$$(scripts/build-archive "$(BINARY)") && scripts/check-install archive "$$archive"

check-git check-crate: check-%: binary
	PROFILE=$(PROFILE) scripts/check-install $*

# Known vulnerabilities, licences and sources of the crates. It needs cargo-deny, and fetches RustSec's advisories.
# Remito's own two crates name no licence, so that is a warning.
dependencies:
	cargo deny --locked check --warn unlicensed $(DENY_FLAGS)

# SEEDS seeds of the simulation, starting at FROM.
simulate:
	SIMULATION_SEEDS=$(SEEDS) SIMULATION_FROM=$(FROM) PG_SETTINGS="-c fsync=off" scripts/with-postgres \
		$(LONG_RUN) --lib simulation -- --nocapture --test-threads=1

# Three runs of real processes, each with KILLS kills, FREEZES freezes, and DISASTERS database crashes or full disks.
# On PostgreSQL the open connections also fall silent SILENCES times. A freeze or a silence lasts STALL_SECONDS.
# A run that takes more than MINUTES fails.
chaos:
	CHAOS_MESSAGES=$(MESSAGES) CHAOS_KILLS=$(KILLS) CHAOS_DISASTERS=$(DISASTERS) CHAOS_MINUTES=$(MINUTES) \
		CHAOS_FREEZES=$(FREEZES) CHAOS_SILENCES=$(SILENCES) CHAOS_STALL_SECONDS=$(STALL_SECONDS) \
		$(LONG_RUN) --test integration guarantees::chaos -- --nocapture --test-threads=1

# Three instances on PostgreSQL under Patroni, with RATE messages a second. ROUNDS times, the primary is killed and
# then switched over. It needs patroni, etcd and haproxy. A run that takes more than MINUTES fails.
failover:
	FAILOVER_ROUNDS=$(ROUNDS) FAILOVER_RATE=$(RATE) FAILOVER_MINUTES=$(MINUTES) \
		$(LONG_RUN) --test integration guarantees::database_failover -- --ignored --nocapture

# From the first release's real binary, with MESSAGES closed messages, on both databases.
# The migration is killed up to KILLS times. KILLS=0 times it in one piece.
upgrade:
	binary=$$(scripts/build-first-release) && \
		UPGRADE_FROM="$$binary" UPGRADE_MESSAGES=$(MESSAGES) UPGRADE_KILLS=$(KILLS) scripts/with-postgres \
		$(LONG_RUN) --test integration guarantees::upgrade -- --ignored --nocapture --test-threads=1

# The booking example through a provider's outage, in real time.
outage:
	cargo build --locked --profile $(PROFILE) --examples
	OUTAGE_SECONDS=$(OUTAGE_SECONDS) $(LONG_RUN) --test integration outage_in_real_time -- --nocapture

# Every part but `history` and `endurance`, or those in PARTS. docs/performance.md lists them. Only `throughput` needs Node.js.
bench:
	$(if $(filter throughput,$(or $(PARTS),throughput)),scripts/install-baseline)
	scripts/with-postgres $(BENCH) $(PARTS)

# RATE messages a second on each database, for an hour or RUN_SECONDS. It fails if memory or the open table grows.
endurance:
	RATE=$(RATE) scripts/with-postgres $(BENCH) endurance
