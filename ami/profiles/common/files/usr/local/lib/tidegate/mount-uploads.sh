#!/bin/bash
set -euo pipefail
# A stale mount answers with errors for ever.
[[ -d /srv/uploads ]] || umount --lazy /srv/uploads
mountpoint -q /srv/uploads ||
    mount -t nfs4 -o nfsvers=4.1,rsize=1048576,wsize=1048576,hard,timeo=600,retrans=2,noresvport,noexec,nosuid,nodev \
        "$UPLOADS_HOST:/" /srv/uploads
chown site:site /srv/uploads
chmod 755 /srv/uploads
# As the app's user, who owns this tree and could have put a link in it.
as_app=(setpriv --reuid site --regid site --clear-groups)
"${as_app[@]}" install -d -m 700 /srv/uploads/.sessions /srv/uploads/.private
"${as_app[@]}" xargs --no-run-if-empty mkdir -p < /etc/tidegate/shared-folders
