<?php
// Has Wordfence's firewall keep its state in the database, as its makers advise for several servers.
// In files, its rules are PHP that every request would lock and run from EFS.

namespace Tidegate;

foreach (
    [
        'WFWAF_STORAGE_ENGINE' => 'mysqli',
        // It would look for these in the text of wp-config.php.
        'WFWAF_DB_HOST' => DB_HOST,
        'WFWAF_DB_NAME' => DB_NAME,
        'WFWAF_DB_USER' => DB_USER,
        'WFWAF_DB_PASSWORD' => DB_PASSWORD,
        'WFWAF_MYSQL_CLIENT_FLAGS' => MYSQL_CLIENT_FLAGS,
    ] as $tidegate_name => $tidegate_value
) {
    defined($tidegate_name) || define($tidegate_name, $tidegate_value);
}

// The gate counts one connection for each worker, so once the firewall has run it shares WordPress's.
add_action('plugin_loaded', function ($file) {
    $storage = basename($file) === 'wordfence.php' && class_exists('wfWAF') ? \wfWAF::getSharedStorageEngine() : null;
    $database = $storage instanceof \wfWAFStorageMySQL ? $storage->getDb() : null;
    if ($database && WFWAF_DB_HOST === DB_HOST && WFWAF_DB_NAME === DB_NAME && property_exists($database, 'dbh')) {
        $database->close();
        (new \ReflectionProperty($database, 'dbh'))->setValue($database, $GLOBALS['wpdb']->dbh);
    }
});
