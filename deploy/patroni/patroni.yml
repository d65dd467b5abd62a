# One of three PostgreSQL nodes. Replace each word between at signs: docs/high-availability.md lists them.
scope: remito
name: "@NAME@"

restapi:
  listen: "@HOST@:@REST_PORT@"
  connect_address: "@HOST@:@REST_PORT@"
  # Guards switchovers and changes of settings. HAProxy's check needs no password.
  authentication:
    username: patroni
    password: "@REST_PASSWORD@"

etcd3:
  hosts: "@ETCD_HOSTS@"

bootstrap:
  # Read once, when the cluster is made. Change these later with `patronictl edit-config`.
  dcs:
    # A dead primary is replaced when its lock lapses, after at most this many seconds.
    # Keep loop_wait + 2 * retry_timeout within it.
    ttl: 20
    loop_wait: 2
    retry_timeout: 8
    # A commit waits for one standby, and only that standby may be promoted.
    synchronous_mode: true
    # With no standby left, commits wait. Without this they would go on with one copy.
    synchronous_mode_strict: true
    postgresql:
      # Lets a former primary rejoin, by dropping what it wrote and no standby got.
      use_pg_rewind: true
      parameters:
        synchronous_commit: "on"
        max_connections: 200
        # pg_rewind needs the log back to the last checkpoint that both nodes share.
        wal_keep_size: 1GB
  initdb:
    - encoding: UTF8
    - locale: C
    - data-checksums

postgresql:
  listen: "@HOST@:@POSTGRES_PORT@"
  connect_address: "@HOST@:@POSTGRES_PORT@"
  bin_dir: "@BIN_DIR@"
  data_dir: "@FOLDER@/data"
  pgpass: "@FOLDER@/pgpass"
  authentication:
    superuser:
      username: postgres
      password: "@SUPERUSER_PASSWORD@"
    replication:
      username: replicator
      password: "@REPLICATION_PASSWORD@"
  parameters:
    password_encryption: scram-sha-256
    unix_socket_directories: ""
  pg_hba:
    - host all all @NETWORK@ scram-sha-256
    - host replication replicator @NETWORK@ scram-sha-256

watchdog:
  # `required` resets a machine whose Patroni has died while its PostgreSQL is still the primary.
  mode: "@WATCHDOG@"
