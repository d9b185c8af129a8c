#!/usr/bin/env bash
# Starts a one-node Slurm, submits the recipe, and requeues shard 2 while it has trials in flight.
set -euo pipefail
home=$PWD/slurm
mkdir -p "$home"/{state,spool}
chmod 755 . "$home"
ip link set lo up
# Slurm resolves no name while loopback's first address is the only one.
ip address add 127.0.0.2/8 dev lo
hostname localhost

mungekey --create --keyfile "$home/key"
munged --force --key-file "$home/key" --socket "$home/munge" --pid-file "$home/munge.pid" \
  --seed-file "$home/seed" --log-file "$home/munge.log"
export SLURM_CONF=$home/slurm.conf
printf '%s\n' ClusterName=test 'SlurmctldHost=localhost(127.0.0.1)' SlurmUser=root \
  "AuthInfo=socket=$home/munge" "StateSaveLocation=$home/state" "SlurmdSpoolDir=$home/spool" \
  "SlurmctldPidFile=$home/controller.pid" "SlurmdPidFile=$home/node.pid" \
  ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none MailProg=/bin/true KillWait=1 \
  SelectType=select/cons_tres SelectTypeParameters=CR_CPU SlurmdParameters=config_overrides \
  SchedulerParameters=batch_sched_delay=0,sched_interval=1 \
  'NodeName=localhost NodeAddr=127.0.0.1 CPUs=4' 'PartitionName=all Nodes=ALL Default=YES State=UP' >"$SLURM_CONF"
slurmctld -D -c >"$home/controller.log" 2>&1 &
slurmd -D -N localhost >"$home/node.log" 2>&1 &

eventually() {
  for _ in {1..900}; do
    "$@" && return
    sleep 0.1
  done
  squeue
  tail "$home"/*.log batch/*.log
  exit 1
}
is_idle() { [[ $(timeout 3 sinfo --noheader --format %t) == idle ]]; }
is_waiting() { [[ $(squeue --noheader --jobs "${array}_2" --format %t) == PD ]]; }
eventually is_idle

read -ra words <<<"$FLAGS"
array=$("$RECIPES/slurm.sh" 3 batch "${words[@]}" | grep -oE '[0-9]+' | sed -n 1p)
eventually grep -qs '"event":"end"' batch/shards/2/trials.jsonl
scontrol requeue "${array}_2"
eventually is_waiting
# Slurm holds a requeued job for two minutes.
sleep 2
scontrol update "JobId=${array}_2" StartTime=now
eventually test -s batch/report.html
