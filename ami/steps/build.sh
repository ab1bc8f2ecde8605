#!/bin/bash
# bash build.sh DIR: installs the dependencies of the site in DIR, and runs image.build there.
exec python3 -I -m tidegate.node.bake.build "$BUNDLE" "$1"
