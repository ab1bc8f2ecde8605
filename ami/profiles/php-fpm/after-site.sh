#!/bin/bash
find /srv/www/ -name .user.ini -type f -exec php "$AMI/profiles/php-fpm/keep-lease.php" {} +
