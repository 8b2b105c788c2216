#!/bin/bash
# Runs a command while a one-node Slurm cluster is up. The cluster has a private network and leaves nothing behind.
# Needs root and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail

if [ "${1:-}" != --isolated ]; then
    exec unshare --net -- "$0" --isolated "$@"
fi
shift

# Slurm's name lookups fail on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
ip link set dev lo up

cluster=$(mktemp --directory)
node=$(hostname --short)
daemons=()
trap 'kill "${daemons[@]}" 2>/dev/null || true; wait; rm -r "$cluster"' EXIT
chmod a+rx "$cluster"

start() {
    "$@" >>"$cluster/log" 2>&1 &
    daemons+=($!)
}

await() {
    timeout 60 sh -c "until $1; do sleep 0.1; done" 2>/dev/null || { cat "$cluster/log" >&2; exit 99; }
}

export SLURM_CONF=$cluster/slurm.conf
printf '%s\n' >"$SLURM_CONF" \
    ClusterName=tracelift SlurmUser=root "SlurmctldHost=$node(127.0.0.1)" "AuthInfo=socket=$cluster/socket" \
    "StateSaveLocation=$cluster" "SlurmdSpoolDir=$cluster" \
    "SlurmctldPidFile=$cluster/controller.pid" "SlurmdPidFile=$cluster/node.pid" \
    ProctrackType=proctrack/pgid TaskPlugin=task/none SlurmdParameters=config_overrides \
    SelectType=select/cons_tres SelectTypeParameters=CR_CPU \
    "NodeName=$node NodeAddr=127.0.0.1 CPUs=2" "PartitionName=tests Nodes=$node Default=YES"

mungekey --keyfile="$cluster/key"
start munged --foreground --force --socket="$cluster/socket" --key-file="$cluster/key" \
    --seed-file="$cluster/seed" --pid-file="$cluster/munge.pid"
await "test -S $cluster/socket"
start slurmctld -D
start slurmd -D
await 'sinfo --noheader --states=idle --format=%t | grep -qx idle'

"$@"
