#!/bin/sh
# Lay out Debian 13 in a folder, for the tests that run its servers through chroot. Needs root.
# It leaves nothing mounted or running.
#
#   tests/debian13.sh                  Dovecot 2.4 and rspamd, for `make test`
#   tests/debian13.sh --mail-servers   also Exim, Sendmail and Cyrus, for `make test-mail-servers`
#
# The folder is $DEBIAN13, or else /var/tmp/nbfilterd-debian13. A second run adds only what is missing.
set -eu
root=$(realpath -m "${DEBIAN13:-/var/tmp/nbfilterd-debian13}")
export DEBIAN_FRONTEND=noninteractive LC_ALL=C

add() {
  chroot "$root" dpkg --status "$@" >/dev/null 2>&1 && return
  chroot "$root" apt-get update -qq
  chroot "$root" apt-get install -y -qq --no-install-recommends --no-remove "$@" >/dev/null
}

# For a server that Debian will not install beside another of its kind.
unpack() {
  [ -d "$root/opt/$1" ] && return
  chroot "$root" sh -ec "cd /tmp; apt-get download -qq $1; dpkg --extract $1_*.deb /opt/$1; rm $1_*.deb"
}

if [ ! -L "$root$root/tmp" ]; then
  command -v debootstrap >/dev/null || { echo "needs debootstrap: apt-get install debootstrap" >&2; exit 1; }
  debootstrap --variant=minbase trixie "$root" >/dev/null
  printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
  chmod +x "$root/usr/sbin/policy-rc.d"
  # What a test puts in the folder's /tmp then has one path, inside and outside.
  mkdir -p "$root$root"
  ln -sr "$root/tmp" "$root$root/tmp"
fi
add dovecot-imapd dovecot-lmtpd dovecot-sieve publicsuffix rspamd spamc

if [ "${1:-}" = --mail-servers ]; then
  add cyrus-common exim4-daemon-heavy liblockfile1 libsasl2-modules m4 sasl2-bin sendmail-cf
  unpack cyrus-imapd
  unpack sendmail-bin
  # Sendmail and Cyrus ask for the machine's own full name, and must find it without the DNS.
  for address in 127.0.0.2 ::1; do
    line="$address mx.example.test $(uname -n)"
    grep -qxF "$line" "$root/etc/hosts" || echo "$line" >>"$root/etc/hosts"
  done
fi
