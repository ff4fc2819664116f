#!/bin/sh
# Turns a fresh Debian tree into the test guest. Runs inside that tree, once.
set -eu

useradd -m -u 1000 -s /bin/bash agent
useradd -m -u 1001 -s /bin/bash visitor
install -D -m 644 /dev/null /var/lib/systemd/linger/agent

echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
: >/etc/resolv.conf
: >/etc/fstab
rm -f /etc/machine-id /var/lib/dbus/machine-id
systemd-machine-id-setup
mkdir /job

# The image knows only how to start the script on the job disk, so that the
# rest can change without a rebuild.
cat >/etc/systemd/system/job.service <<'UNIT'
[Unit]
Wants=user@1000.service dbus.service systemd-logind.service
After=multi-user.target user@1000.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate

[Service]
Type=oneshot
OOMPolicy=continue
TasksMax=infinity
IgnoreSIGPIPE=no
StandardOutput=journal+console
ExecStart=/sbin/modprobe -a virtio_pci virtio_blk
ExecStart=/bin/mount -t ext4 /dev/vda /job
ExecStart=/bin/bash /job/job.sh

[Install]
WantedBy=graphical.target
UNIT
systemctl enable job.service

# Under emulation each unit costs a noticeable part of a second. /tmp stays on
# disk, where newer releases would put a tmpfs that counts as memory.
for unit in \
	apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer \
	systemd-tmpfiles-clean.timer e2scrub_reap.service getty.target getty-static.service \
	serial-getty@.service ldconfig.service kmod-static-nodes.service modprobe@.service \
	systemd-binfmt.service systemd-firstboot.service systemd-journal-catalog-update.service \
	systemd-journal-flush.service systemd-modules-load.service systemd-pstore.service \
	systemd-random-seed.service systemd-remount-fs.service systemd-sysusers.service \
	systemd-tmpfiles-setup-dev.service systemd-tmpfiles-setup-dev-early.service \
	systemd-update-done.service systemd-update-utmp.service systemd-update-utmp-runlevel.service \
	dev-hugepages.mount sys-fs-fuse-connections.mount sys-kernel-config.mount \
	sys-kernel-debug.mount sys-kernel-tracing.mount proc-sys-fs-binfmt_misc.automount tmp.mount; do
	ln -sf /dev/null "/etc/systemd/system/$unit"
done
rm -rf /var/log/journal /lib/systemd/system-generators/*
ldconfig
