#!/usr/bin/env bash
# Runs a command beside a Slurm cluster of this one machine, on loopback, and then stops it.
#
#     sudo benchmarks/with_slurm.sh COMMAND...
#
# Needs root, and Debian's packages slurmctld, slurmd, slurm-client and munge.
set -euo pipefail

# Slurm listens on the address of the host's name, so the cluster gets a name of its own.
if [[ $(hostname) != localhost ]]; then
    exec unshare --uts bash -c 'hostname localhost && exec "$@"' - "$0" "$@"
fi

state=$(mktemp -d)
chmod 755 "$state"
mkdir "$state/controller" "$state/node"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<EOF
ClusterName=svib
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$state/munge.socket
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
KillWait=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(OMP_NUM_THREADS= nproc) State=UNKNOWN
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
EOF

stop() {
    scancel --me --signal=KILL --full 2>/dev/null || true
    # A job's helper processes wait for ever if the daemons go first.
    for _ in {1..40}; do
        [[ -z $(squeue --noheader 2>/dev/null) ]] && break
        sleep 0.5
    done
    kill -KILL $(jobs -p) 2>/dev/null || true
    wait 2>/dev/null
    rm -rf "$state"
}
trap stop EXIT

mungekey --create --keyfile "$state/munge.key"
munged --foreground --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munged.pid" --seed-file "$state/munged.seed" &>"$state/munged.log" &
sleep 1
slurmctld -D &>"$state/slurmctld.log" &
slurmd -D -N localhost &>"$state/slurmd.log" &

for _ in {1..60}; do
    if [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; then
        "$@"
        exit
    fi
    sleep 0.5
done
tail "$state"/*.log >&2
echo "Slurm did not start." >&2
exit 1
