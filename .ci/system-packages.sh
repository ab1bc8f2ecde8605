#!/usr/bin/env bash
# As root, installs the missing packages for "rehearsal" or "tests". Otherwise, names them.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# Each is a package, and the command or file that shows it is there.
case $1 in
  rehearsal)
    purpose="The rehearsal needs"
    wanted=(
      debootstrap:debootstrap
      systemd-container:systemd-nspawn
      iproute2:ip
      debian-archive-keyring:/usr/share/keyrings/debian-archive-keyring.gpg
    )
    ;;
  tests)
    purpose="The tests need"
    wanted=(chromium:chromium shellcheck:shellcheck lua-check:luacheck nginx:nginx php-cli:php unzip:unzip wrk:wrk)
    ;;
esac

missing=()
for entry in "${wanted[@]}"; do
  sign=${entry#*:}
  if ! [[ $sign == /* && -e $sign ]] && ! command -v "$sign" >/dev/null; then
    missing+=("${entry%%:*}")
  fi
done

if ((${#missing[@]} == 0)); then
  exit
elif ((EUID == 0)) && command -v apt-get >/dev/null; then
  echo "Installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
else
  echo "$purpose more packages. On Debian or Ubuntu: sudo apt-get install ${missing[*]}" >&2
fi
