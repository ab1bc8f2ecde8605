#!/bin/bash
# Does ahead of `site`, and after `node`, the part of build.sh that needs none of the site's code.
# The rehearsal caches this step by site/requirements.txt and site/composer.{json,lock}, so it reads nothing else.
exec python3 -I -m tidegate.node.bake.dependencies "$BUNDLE"
