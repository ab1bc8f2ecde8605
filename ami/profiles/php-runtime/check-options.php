<?php
// PHP ignores an option that it does not know, so a misspelt one would go unnoticed.

$known = array_keys(ini_get_all());
foreach (array_keys(parse_ini_file($argv[1])) as $name) {
    // The command line lacks php-fpm's own.
    if (!in_array($name, $known, true) && !preg_match('/^(cgi|fastcgi)\./', $name)) {
        usort($known, fn($one, $other) => levenshtein($one, $name) <=> levenshtein($other, $name));
        fwrite(STDERR, "tidegate.toml: php.$name: PHP has no such option. Did you mean $known[0]? ");
        fwrite(STDERR, "If it belongs to an extension, add that to image.packages.\n");
        exit(1);
    }
}
