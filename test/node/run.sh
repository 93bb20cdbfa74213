#!/usr/bin/env bash
# Runs a command (by default, the tests of this folder) in private network, mount, process and cgroup namespaces,
# fit for a kubelet. Whatever it starts ends with it, and the machine is left as it was.
# With --check, it only tells whether the machine allows that, whatever programs it still lacks.
set -euo pipefail
cd "$(dirname "$0")/../.."
export PATH="$PWD/node_modules/.bin:$PATH:/usr/sbin:/sbin"

refuse() {
  echo "This machine cannot run a node: $1" >&2
  exit 1
}

check_machine() {
  [ "$(uname -s)" = Linux ] || refuse 'it takes Linux.'
  [ "$(id -u)" = 0 ] || refuse 'it takes root. Use a disposable machine.'
  unshare --net --mount --pid --cgroup --fork --mount-proc true || refuse 'it may not make namespaces.'
}

check_programs() {
  local missing=
  for program in containerd runc docker-registry busybox ip iptables unshare findmnt /usr/lib/cni/bridge; do
    command -v "$program" >/dev/null || missing+=" $program"
  done
  [ -z "$missing" ] || refuse "it lacks$missing. On Debian: apt-get install containerd runc docker-registry \
busybox-static iproute2 iptables containernetworking-plugins"
}

# The type, place and controllers of each cgroup hierarchy.
hierarchies() { findmnt --raw --noheadings --types cgroup,cgroup2 --output FSTYPE,TARGET,FS-OPTIONS; }

# In each hierarchy, a cgroup to hold all those that containerd makes.
make_cgroups() {
  local type place options own group
  while read -r type place options; do
    # Version 2 lends controllers only to children of a cgroup that has no processes, or of the root.
    own=
    [ "$type" = cgroup2 ] || own=$(grep -E "[:,]${options##*,}[:,]" /proc/self/cgroup | cut -d: -f3)
    group=$place$own/steward-node-$$
    mkdir "$group" || refuse "it may not make the cgroup $group."
    groups+=("$group")
    # Or a whole cluster would get the processor time of one program.
    [ ! -e "$group/cpu.shares" ] || echo 4096 >"$group/cpu.shares"
    if [ "$type" = cgroup ] && [ -e "$group/cpuset.cpus" ]; then
      for file in cpuset.cpus cpuset.mems; do cat "$group/../$file" >"$group/$file"; done
    fi
  done < <(hierarchies)
}

clean_up() {
  [ -z "$node" ] || { kill -KILL "$node" && wait "$node"; } 2>/dev/null || true
  # A cgroup stays busy for a moment after its last process has ended.
  for _ in {1..100}; do
    for group in "${groups[@]}"; do find "$group" -depth -type d -delete 2>/dev/null || true; done
    [ ${#groups[@]} -gt 0 ] && [ -n "$(ls -d "${groups[@]}" 2>/dev/null)" ] || break
    sleep 0.1
  done
  rm -rf "$scratch"
}

prepare_namespaces() {
  local mounted type place options
  mounted=$(hierarchies)
  # First, or mount would keep its own records in the machine's /run.
  for folder in /run /var/lib /var/log; do mount --no-mtab -t tmpfs tmpfs "$folder"; done
  umount --recursive --lazy /sys
  mount -t sysfs sysfs /sys
  [ "${mounted%% rw*}" = 'cgroup2 /sys/fs/cgroup' ] || mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r type place options; do
    mkdir -p "$place"
    mount -t "$type" -o "$options" "$type" "$place"
  done <<<"$mounted"
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mkdir /sys/fs/cgroup/node
    echo $$ >/sys/fs/cgroup/node/cgroup.procs
  fi

  mount --make-rshared /
  # The kubelet insists on these, which are the whole machine's. It is shown files in their place.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    local file
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  ip link set lo up
}

if [ "${1:-}" = --inside ]; then
  shift
  prepare_namespaces
  # This shell stays, since process 1 has to reap what containers leave.
  STEWARD_PRIVATE_NODE=1 "$@" &
  wait $!
  exit
fi

check_machine
groups=()
node=
scratch=$(mktemp -d -t steward-node-XXXXXX)
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
make_cgroups
[ ${#groups[@]} -gt 0 ] || refuse 'it has no cgroups.'
[ "${1:-}" != --check ] || exit 0

check_programs
esbuild test/node/fetch.ts --bundle --platform=node --log-level=error | node
[ $# -gt 0 ] || set -- vitest run --config test/node/vitest.config.js
(
  for group in "${groups[@]}"; do echo $BASHPID >"$group/cgroup.procs"; done
  TMPDIR=$scratch exec unshare --net --mount --pid --cgroup --fork --kill-child --mount-proc test/node/run.sh --inside "$@"
) &
node=$!
status=0
wait "$node" || status=$?
node=
exit $status
