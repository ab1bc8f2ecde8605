#!/bin/bash
# Installs the site's code. It belongs to root: the app can read it, and change only its framework's folders.
mkdir -p /srv/site
bash -euo pipefail "$AMI/profiles/$APP/site.sh"
for part in $PARTS; do
    if [[ -f $AMI/profiles/$part/after-site.sh ]]; then bash -euo pipefail "$AMI/profiles/$part/after-site.sh"; fi
done
[[ -e /srv/code ]] || ln -s site /srv/code
chown -R root:root /srv/site /srv/code/
chmod -R u=rwX,go=rX /srv/site /srv/code/
python3 -I -m tidegate.node.bake.folders "$APP"
python3 -I -m tidegate.node.bake.static_files "$APP"

# Names this image's pages in the shared cache.
cat /proc/sys/kernel/random/uuid > /etc/tidegate/release

# Or every node would rebuild its caches on its first boot.
/usr/lib/systemd/systemd-update-done
