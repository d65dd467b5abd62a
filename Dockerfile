FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin remito && cp target/release/remito /usr/local/bin/remito

FROM debian:bookworm-slim
# The certificates verify providers and PostgreSQL; curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home remito \
    && install --directory --owner remito --group remito /data
COPY --from=build /usr/local/bin/remito /usr/local/bin/remito

# remito.toml and, on SQLite, the database are looked for here.
WORKDIR /data
VOLUME /data
USER 10001:10001
ENV REMITO_LISTEN=0.0.0.0:8080
EXPOSE 8080
# The second try is for [tls], whose certificate does not name this address.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD curl --fail --silent --output /dev/null http://127.0.0.1:8080/readyz \
    || curl --fail --silent --output /dev/null --insecure https://127.0.0.1:8080/readyz
ENTRYPOINT ["remito"]
CMD ["serve"]
