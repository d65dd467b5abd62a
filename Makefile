.PHONY: run test lint

# The service on SQLite, with the sandbox provider and sample messages.
run:
	cargo run --locked -- demo

# Every test, on SQLite and on a throwaway PostgreSQL. ONLY=word runs those with it in their name.
test:
	PG_SETTINGS="-c fsync=off" scripts/with-postgres cargo test --locked --workspace $(ONLY)

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck .ci/run scripts/*
