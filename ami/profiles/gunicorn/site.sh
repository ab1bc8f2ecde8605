#!/bin/bash
cp -r "$BUNDLE/site/." /srv/site
bash "$AMI/steps/build.sh" /srv/site
# The app cannot write bytecode beside its code. A file that does not compile may never be imported.
/usr/bin/python3 -I -m compileall -q /srv/site || true
