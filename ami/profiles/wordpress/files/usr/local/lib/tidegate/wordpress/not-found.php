<?php
// WordPress marks its own 404s private, though every anonymous visitor gets the same. A plugin's 404 may be hiding
// a page, so it is left as the plugin made it.

namespace Tidegate;

// What WordPress's rules make of any path that no plugin has claimed.
const UNCLAIMED_QUERY_VARS = [
    'error', 'name', 'pagename', 'page', 'attachment', 'category_name', 'year', 'monthnum', 'day',
];

function is_own_not_found(): bool
{
    $calls = array_column(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 8), 'function');
    $callers = array_slice($calls, array_search('wp_get_nocache_headers', $calls, true) + 1, 2);
    return $callers === ['nocache_headers', 'handle_404']
        || $callers === ['send_headers', 'main'] && (int) ($GLOBALS['wp']->query_vars['error'] ?? 0) === 404;
}

add_filter('nocache_headers', function ($headers) {
    if (!is_own_not_found()) {
        return $headers;
    }
    Reads::$is_not_found = true;
    array_diff(array_keys($GLOBALS['wp']->query_vars), UNCLAIMED_QUERY_VARS) && vary_on_cookies();
    return [];
}, PHP_INT_MAX);
