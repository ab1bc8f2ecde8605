#!/bin/bash
cp -r "$BUNDLE/site/." /srv/site
bash "$AMI/steps/build.sh" /srv/site
# Wagtail checks who may read a document, unless it is told to link to the file itself.
if compgen -G '/srv/venv/lib/*/site-packages/wagtail' >/dev/null &&
    ! grep -rqE --include '*.py' '^WAGTAILDOCS_SERVE_METHOD *= *.(direct|redirect)' /srv/site; then
    echo 'location ^~ /uploads/documents/ { return 404; }' >> /etc/nginx/tidegate/site.conf
fi
# The app cannot write bytecode beside its code. A file that does not compile may never be imported.
/usr/bin/python3 -I -m compileall -q /srv/site || true
