#!/bin/bash
# A builder's user data. The handler sets these variables on the lines after the first.
: "${AWS_REGION:?}" "${BUNDLE_URL:?}" "${LOG_URL:?}" "${STATUS_URL:?}" "${RECIPE_MINUTES:?}"
export AWS_REGION AWS_DEFAULT_REGION=$AWS_REGION BUNDLE_URL DEBIAN_FRONTEND=noninteractive

# The trap ends the builder when this script ends; the timer, if it hangs or is killed.
trap 'shutdown --poweroff now' EXIT
shutdown --poweroff "+$((RECIPE_MINUTES + 5))"

bake() {
    set -euo pipefail
    apt-get -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 update
    apt-get -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 install --yes --no-install-recommends awscli iproute2 unzip
    aws s3 cp --only-show-errors "$BUNDLE_URL" bundle.zip
    unzip -q bundle.zip -d bundle
    cd bundle
    # The site's own build runs as another user, who must not get the builder's AWS credentials.
    # systemd-networkd removes all rules but the kernel's when it restarts, as an upgrade makes it do.
    ip rule add to 169.254.169.254 uidrange 1-4294967294 prohibit protocol kernel
    bash ami/recipe.sh packages node site aws
}
export -f bake

# The bundle goes on disk, since it may be large. The log goes in memory, where the recipe cleans nothing.
work=$(mktemp --directory /var/tmp/bake.XXXXXX)
log=$(mktemp /dev/shm/bake.XXXXXX)
(cd "$work" && timeout --kill-after=30 "${RECIPE_MINUTES}m" bash -c bake) </dev/null >"$log" 2>&1
status=$?
rm -rf "$work"

aws s3 cp --only-show-errors "$log" "$LOG_URL"
echo "$status" | aws s3 cp --only-show-errors - "$STATUS_URL"
rm -f "$log"
