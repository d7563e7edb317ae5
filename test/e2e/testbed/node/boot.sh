# The first process of the node's own mount and PID namespaces: every pod and
# mount ends with it. It runs beside these files and the images, and passes its
# arguments to the kubelet.
set -eu

# Whatever their settings say, the node's programs write to these folders.
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/log
mkdir /run/upper /run/work
mount -t overlay -o lowerdir=/var/lib,upperdir=/run/upper,workdir=/run/work overlay /var/lib
mkdir -p /var/lib/kubelet
mount -t tmpfs tmpfs /var/lib/kubelet

# The kubelet would set these for the whole machine, so it gets copies.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
  copy=$(mktemp -p /run)
  cat /proc/sys/$setting >"$copy"
  mount --bind "$copy" /proc/sys/$setting
done
mount --make-rshared /

mkdir /run/cni
cp pods.conflist /run/cni
containerd --config containerd.toml --state "$PWD/state" --log-level warn &
until ctr version >/dev/null 2>&1; do
  kill -0 $!
  sleep 0.1
done
for image in *.tar; do
  ctr --namespace k8s.io images import "$image"
done
kubelet --config kubelet.yaml "$@"
