<?php
// Runs Bedrock's config/application.php, and keeps every constant of it that Tidegate need not decide.

namespace Roots\WPConfig;

// Bedrock's Config::apply() calls this in place of PHP's. Defining ours first would make it throw.
function define(string $name, mixed $value): bool
{
    $ours = [
        'DB_HOST', 'DB_NAME', 'DB_USER', 'DB_PASSWORD', 'DB_CHARSET', 'MYSQL_CLIENT_FLAGS', 'WP_HOME', 'WP_SITEURL',
        'DISALLOW_FILE_MODS', 'AUTOMATIC_UPDATER_DISABLED', 'FS_METHOD', 'DISABLE_WP_CRON',
    ];
    // A salt whose variable is unset is left to salts.php.
    $is_unset_salt = !$value && preg_match('/^(AUTH|SECURE_AUTH|LOGGED_IN|NONCE)_(KEY|SALT)$/', $name);
    return in_array($name, $ours, true) || $is_unset_salt || \define($name, $value);
}

foreach (
    [
        'WP_HOME' => $tidegate['url'],
        'WP_SITEURL' => $tidegate['wordpress_url'],
        'WP_ENV' => getenv('WP_ENV') ?: ($tidegate['production'] ? 'production' : 'staging'),
    ] as $tidegate_name => $tidegate_value
) {
    putenv("$tidegate_name=$tidegate_value");
    $_ENV[$tidegate_name] = $_SERVER[$tidegate_name] = $tidegate_value;
}

require_once '/srv/code/vendor/autoload.php';
require_once '/srv/code/config/application.php';
