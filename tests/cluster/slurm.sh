#!/usr/bin/env bash
# slurm.sh COMMAND...: run a command beside a one-node Slurm with accounting.
# Needs root, and Debian's slurmctld, slurmd, slurmdbd, slurm-client, munge and mariadb-server.
set -euo pipefail

# Start again in private namespaces, where the only network is loopback and every daemon ends
# when this script does.
if [[ $$ != 1 ]]; then
    exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, glibc resolves no IPv4 address for Slurm.
hostname localhost

state=$(mktemp -d)
chmod 755 "$state"
trap '(($? == 0)) || tail -n 15 "$state"/*[lL]og >&2; rm -rf "$state"' EXIT

# Repeat a command until it succeeds, for up to two minutes.
await() {
    local deadline=$((SECONDS + 120))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || { "$@" && return; exit 1; }
        sleep 1
    done
}

# Private copies of the system's folders. srun reads no slurm.conf but the system's.
for folder in /etc/slurm /etc/munge /run /var/lib/munge /var/log/munge; do
    mount -t tmpfs -o mode=755 tmpfs "$folder"
done
mkdir /run/munge /run/mysqld "$state"/{controller,node}

cat >/etc/slurm/slurm.conf <<CONF
ClusterName=miniature
SlurmctldHost=localhost
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog=$state/prolog
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
NodeName=localhost CPUs=$(nproc) RealMemory=16000
PartitionName=cpu Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
# Jobs get a home folder that not even root can write to.
printf '#!/bin/sh\necho export HOME=/proc/no-home\n' | install /dev/stdin "$state/prolog"
install -m 600 /dev/stdin /etc/slurm/slurmdbd.conf <<CONF
DbdHost=localhost
SlurmUser=root
LogFile=$state/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
CONF

mungekey --create
munged --force
mariadb-install-db --no-defaults --user=root --datadir="$state/database" &>/dev/null
mariadbd --no-defaults --user=root --datadir="$state/database" --socket=/run/mysqld/mysqld.sock \
    --skip-networking &>"$state/mariadb.log" &
await mariadb-admin ping
slurmdbd
await sacctmgr --immediate add cluster miniature
sacctmgr --immediate add account physics >/dev/null
sacctmgr --immediate add user root account=physics >/dev/null
slurmctld
slurmd
await srun --immediate=5 --mem=10 true

"$@"
