# Boots systemd as the first process of new namespaces, on a copy-on-write view of
# this machine's files. It runs in an empty folder, and every change ends with it.
# Its argument is a folder to show at /mnt.
set -eu

mount --make-rprivate /
mount -t tmpfs tmpfs "$PWD"
cd "$PWD"
mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work overlay root
cd root

# The kernel is shared, so its settings are out of reach.
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
for folder in dev run tmp; do
  mount -t tmpfs -o mode=755 tmpfs $folder
done
for device in null zero full random urandom tty; do
  cp -a /dev/$device dev/
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount --bind -o ro "$1" mnt
pivot_root . media
umount --lazy /media
mount --make-rshared /

# Of the machine's units only the journal is left. Nor does its policy on starting services apply.
mkdir run/units
cp lib/systemd/system/systemd-journald.service lib/systemd/system/systemd-journald*.socket run/units
rm -rf run/units/*audit* run/units/*@* etc/systemd/system/* lib/systemd/system/* usr/sbin/policy-rc.d
rm -rf etc/systemd/system-generators lib/systemd/system-generators usr/local/lib/systemd var/log/journal
mv run/units/* lib/systemd/system
printf '[Journal]\nReadKMsg=no\nAudit=\n' >etc/systemd/journald.conf
for target in sysinit basic multi-user; do
  printf '[Unit]\nWants=systemd-journald.service\n' >lib/systemd/system/$target.target
done

exec env -i container=test setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-audit_control /lib/systemd/systemd --unit=multi-user.target
