# shellcheck shell=bash
# Debian's PostgreSQL on a volume. A server is named by its FOLDER, and listens only on a socket in
# the sandbox. Load it after sandbox.bash.

postgres_programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
postgres_servers=()

postgres_is_there() {
  [[ -x $postgres_programs/pg_amcheck ]]
}

# as_postgres PROGRAM ARGUMENT...
as_postgres() {
  env -C / LC_ALL=C setpriv --reuid postgres --regid postgres --clear-groups \
    "$postgres_programs/$1" "${@:2}"
}

postgres_home() {
  echo "$SANDBOX_ROOT/pg-${1##*/}"
}

# postgres_client FOLDER PROGRAM ARGUMENT...
postgres_client() {
  PGHOST=$(postgres_home "$1") as_postgres "${@:2}"
}

# postgres_query FOLDER SQL
postgres_query() {
  postgres_client "$1" psql --no-psqlrc --no-align --tuples-only --command "$2"
}

# postgres_start FOLDER. A copy has the lock file of its original.
postgres_start() {
  local home
  home=$(postgres_home "$1")
  install -d -o postgres "$home"
  rm -f "$1/pg/postmaster.pid"
  postgres_servers+=("$1")
  as_postgres pg_ctl start --silent --pgdata "$1/pg" --log "$home/log" --options \
    "-k $home -c listen_addresses= -c max_wal_size=64MB -c min_wal_size=32MB" 3>&- ||
    not cat "$home/log"
}

# postgres_create FOLDER: a new database, with checksums, running.
postgres_create() {
  install -d -o postgres -m 700 "$1/pg"
  as_postgres initdb --data-checksums --auth trust --pgdata "$1/pg" >/dev/null
  postgres_start "$1"
}

postgres_stop_all() {
  local folder
  for folder in "${postgres_servers[@]}"; do
    as_postgres pg_ctl stop --silent --mode fast --pgdata "$folder/pg" || true
  done
  postgres_servers=()
}

# postgres_is_sound FOLDER: its tables and indexes agree, and pgbench's balances add up.
postgres_is_sound() {
  postgres_client "$1" pg_amcheck --install-missing --heapallindexed --parent-check &&
    [[ $(postgres_query "$1" 'select count(distinct sum), count(sum) from (
      select sum(abalance) from pgbench_accounts union all
      select sum(tbalance) from pgbench_tellers union all
      select sum(bbalance) from pgbench_branches union all
      select sum(delta) from pgbench_history) as sums') == '1|4' ]]
}
