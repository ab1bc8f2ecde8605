<?php
// Becomes wp-config.php. It is the same in every image: what differs comes from the node, at run time.

$tidegate = json_decode(file_get_contents('/run/tidegate/app.json'), true, flags: JSON_THROW_ON_ERROR);

$tidegate['wordpress_url'] = $tidegate['url'];
// Only in Bedrock does WordPress have a folder of its own within the web root.
if (is_link('/srv/site')) {
    $tidegate['wordpress_url'] .= '/wp';
    require '/usr/local/lib/tidegate/wordpress/bedrock.php';
}

define('DB_HOST', $tidegate['database']['host']);
define('DB_NAME', $tidegate['database']['name']);
define('DB_USER', $tidegate['database']['user']);
define('DB_PASSWORD', $tidegate['database']['password']);
define('DB_CHARSET', 'utf8mb4');
define('MYSQL_CLIENT_FLAGS', MYSQLI_CLIENT_SSL | MYSQLI_CLIENT_SSL_VERIFY_SERVER_CERT);
$table_prefix = 'wp_';

define('WP_HOME', $tidegate['url']);
define('WP_SITEURL', $tidegate['wordpress_url']);
define('TIDEGATE_IS_PRODUCTION', $tidegate['production']);
unset($tidegate);

// Code installed from the admin screens would be on one node only, and vanish with it.
define('DISALLOW_FILE_MODS', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('FS_METHOD', 'direct');

require_once '/usr/share/php/tidegate/jobs.php';
require_once '/usr/local/lib/tidegate/wordpress/salts.php';

if (is_file('/usr/local/lib/tidegate/wordpress/constants.php')) {
    require '/usr/local/lib/tidegate/wordpress/constants.php';
}

// Plugins then know that pages are cached, and keep what differs between visitors out of them.
defined('WP_CACHE') || define('WP_CACHE', true);
defined('WP_ENVIRONMENT_TYPE') || define('WP_ENVIRONMENT_TYPE', TIDEGATE_IS_PRODUCTION ? 'production' : 'staging');

// A job runs it, from the command line, where plugins still expect a request.
defined('DISABLE_WP_CRON') || define('DISABLE_WP_CRON', true);
$_SERVER += ['HTTP_HOST' => explode('/', WP_HOME)[2], 'HTTPS' => str_starts_with(WP_HOME, 'https') ? 'on' : 'off'];

if (defined('TIDEGATE_CONFIG_ONLY')) {
    return;
}

defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
