<?php

use Roots\WPConfig\Config;

define('WP_ENV', getenv('WP_ENV') ?: 'production');
foreach (['WP_HOME', 'WP_SITEURL', 'DB_NAME', 'DB_USER', 'DB_PASSWORD', 'DB_HOST', 'AUTH_KEY'] as $name) {
    Config::define($name, getenv($name) ?: null);
}
Config::define('WP_CONTENT_DIR', dirname(__DIR__) . '/web/app');
Config::define('WP_CONTENT_URL', getenv('WP_HOME') . '/app');
Config::define('DISABLE_WP_CRON', false);
Config::define('DISALLOW_FILE_MODS', false);
Config::define('WP_POST_REVISIONS', 7);
$table_prefix = 'other_';
Config::apply();
defined('ABSPATH') || define('ABSPATH', dirname(__DIR__) . '/web/wp/');
