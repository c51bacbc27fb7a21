"""How well help dumps are recognised, on programs that are installed here.

Each program in PROGRAMS is run with `--help` and with a flag that it does not have, as a `command`
check; at least 95% must be `usage_error`. Each command in ORDINARY gives ordinary output; none may
be. What is not installed is left out. All of them only read.
"""

import shutil
import sys
import tempfile

import healthkit

PROGRAMS = """
ls cp mv cat grep sed awk tar gzip bzip2 xz zip unzip find xargs sort uniq cut tr wc head tail date
df du stat id uname env basename seq od diff cmp patch make cmake gcc ld objdump gdb git curl wget
ssh scp ssh-keygen openssl python3 perl node java jq ps free uptime top ip ss dpkg
apt-get apt-cache less file tmux bash dash flock timeout lsblk findmnt getent iconv psql prometheus
promtool amtool nginx monit hyperfine valgrind systemctl journalctl nft pip ruff mypy pytest
base64 comm join paste nl fold expand split shuf numfmt realpath readlink sha256sum printenv nproc
nm readelf strings ar as c++filt size pkg-config bison m4 autoconf rsync zstd lz4 lscpu lsns column
hexdump getopt namei whereis pgrep pmap vmstat watch tput infocmp dpkg-query dpkg-deb ldd locale
javac jar keytool sqlite3 pg_dump dnsmasq bridge tc nstat sftp xxd bc
""".split()  # noqa: SIM905

ORDINARY = """
df -h
df -i
ip addr
ip -s link
ip route show table all
dpkg -s bash
dpkg -s coreutils
dpkg -s git
dpkg -l
dpkg -L make
apt-cache policy make
apt-cache show jq
cat /etc/ssh/sshd_config
cat /etc/ssh/ssh_config
cat /etc/login.defs
cat /etc/adduser.conf
cat /etc/sysctl.conf
cat /etc/nsswitch.conf
cat /etc/inputrc
cat /etc/services
cat /etc/ssl/openssl.cnf
cat /etc/nginx/nginx.conf
cat /etc/monit/monitrc
cat /etc/dnsmasq.conf
cat /etc/default/prometheus
cat /etc/prometheus/prometheus.yml
cat /etc/os-release
cat /proc/cpuinfo
cat /proc/meminfo
cat /proc/mounts
cat /lib/systemd/system/ssh.service
free -m
uptime
uname -a
id
lscpu
findmnt
ls -l /usr/bin
ls -la /etc
ps -eo pid,stat,comm
top -b -n 1
vmstat -s
stat /etc/passwd
du -sh /etc
locale
getconf -a
gcc -v
git --version
curl --version
openssl version -a
nginx -V
python3 -m sysconfig
perl -V
ssh -F /dev/null -G localhost
prlimit
diff -u /etc/ssh/ssh_config /etc/ssh/sshd_config
tail -n 40 /var/log/dpkg.log
""".strip().splitlines()


def reason_of(command: list[str], folder: str) -> str:
    check = {"kind": "command", "command": command, "cwd": folder, "trust_exit_code": True}
    return healthkit.run_check(check | {"env": {"HOME": folder}}).reason


def main() -> int:
    programs = [name for name in PROGRAMS if shutil.which(name)]
    with tempfile.TemporaryDirectory() as folder:
        asked = [[name, flag] for name in programs for flag in ("--help", "--no-such-flag")]
        missed = [each for each in asked if reason_of(each, folder) != "usage_error"]
        reasons = {line: reason_of(line.split(), folder) for line in ORDINARY}
    ordinary = [line for line, reason in reasons.items() if reason == "passed"]
    mistaken = [line for line, reason in reasons.items() if reason == "usage_error"]
    share = 1 - len(missed) / len(asked)
    print(f"help and bad flags: {share:.1%} of {len(asked)} outputs recognised (at least 95%)")
    print(f"ordinary output: {len(mistaken)} of {len(ordinary + mistaken)} taken for help (none)")
    for command in (*map(" ".join, missed), *mistaken):
        print(f"  wrong: {command}")
    return int(share < 0.95 or bool(mistaken))


if __name__ == "__main__":
    sys.exit(main())
