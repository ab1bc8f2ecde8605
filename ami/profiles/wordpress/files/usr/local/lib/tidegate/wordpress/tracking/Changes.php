<?php

namespace Tidegate;

/**
 * What this request has changed, sent to the cache as purges once its writes are done.
 *
 * Each change is also appended to a file, which the agent sends if it is still there half a second later. That
 * covers a long job, a process that is killed, and a moment when nginx is away.
 */
final class Changes
{
    private const SOCKET = '/run/tidegate-nginx/purge.sock', JOURNALS = '/run/tidegate/changes';
    // A job that changes more than this has sent it by way of the file already.
    private const MAX_PENDING = 5000;
    // Names that say that they change often.
    private const NOISY = '/(^|[_. -])(lock|log|logs|logging|session|sessions|queue|stats|statistics|hits|views|actionscheduler)($|[_. -])/i';

    private static array $pending = [];
    private static ?array $in_transaction = null;
    private static ?string $journal = null;
    private static bool $is_planned = false, $is_over = false;

    // Tags that are purged at once, whoever changed them. With a ~ before it, a tag's pages only expire.
    public static function add(string ...$tags): void
    {
        $tags && self::note(['tags' => self::hashed($tags)]);
    }

    // The same, even from a page that is being built for the cache.
    public static function always(string ...$tags): void
    {
        self::command(...self::hashed($tags));
    }

    // For a change that anyone may make all day, so the cache bounds how often it purges for each $name.
    // $wide stands for all of the name's tags. $is_everywhere says that every page may have read it.
    public static function limited(string $name, array $tags, array $wide, bool $is_everywhere): void
    {
        $is_noisy = self::is_noisy($name);
        if (!$is_noisy && self::is_by_editor()) {
            self::add(...$tags);
            return;
        }
        $wide = self::hashed($wide);
        self::note(
            [
                'name' => $name,
                'tags' => self::hashed($tags),
                'wide' => $wide,
                'everywhere' => $is_everywhere || $is_noisy,
            ],
        );
    }

    public static function is_noisy(string $name): bool
    {
        return (bool) preg_match(self::NOISY, $name);
    }

    // The tags for a change to what a search finds.
    public static function lists(array $names, bool $is_soft = false): array
    {
        return array_merge(
            ...array_map(fn($name) => [($is_soft ? '~' : '') . "list $name", "~aside list $name"], $names),
        );
    }

    public static function unknown(string $name): void
    {
        self::limited($name, ['~site'], ['site'], true);
    }

    // Pages follow what a cached value was made from. This is for one whose source we cannot see.
    public static function cached_value(string $group, int|string $key): void
    {
        $tag = "cached.$group.$key";
        if (self::is_by_staff()) {
            self::limited(
                Groups::is_transient($group) ? "transient $key" : "cache group $group",
                ["~$tag"],
                ['site'],
                true,
            );
        }
    }

    // Paths, or * for everything. A page that is rendered for the cache can ask for these too.
    public static function command(string ...$names): void
    {
        self::note(['tags' => $names, 'always' => true]);
    }

    public static function lose_objects(): void
    {
        self::command('objects');
    }

    public static function begin_transaction(): void
    {
        self::$in_transaction ??= [];
    }

    public static function end_transaction(): void
    {
        [$lines, self::$in_transaction] = [self::$in_transaction, null];
        $lines && self::write_down($lines);
    }

    public static function send(): void
    {
        [$lines, self::$pending] = [self::$pending, []];
        // What a page writes as it is built for the cache must not purge, or no page would ever last.
        if (self::is_cacheable_render()) {
            $lines = array_filter($lines);
        }
        if (!$lines) {
            return;
        }
        $request = curl_init('http://localhost/changes');
        curl_setopt_array($request, [
            CURLOPT_UNIX_SOCKET_PATH => self::SOCKET,
            CURLOPT_PROXY => '',
            CURLOPT_HTTPHEADER => ['Expect:'],
            CURLOPT_POSTFIELDS => implode(array_keys($lines)),
            CURLOPT_FAILONERROR => true,
            CURLOPT_RETURNTRANSFER => true,
            CURLOPT_TIMEOUT => 5,
        ]);
        if (curl_exec($request) === false) {
            self::write_down($lines);
        } elseif (self::$journal) {
            @unlink(self::$journal);
        }
        self::$journal = null;
    }

    public static function is_page_view(): bool
    {
        return ($_SERVER['REQUEST_METHOD'] ?? '') === 'GET' && did_action('wp_head') && !self::is_by_editor();
    }

    // An editor or a job, as opposed to a visitor.
    public static function is_by_staff(): bool
    {
        return PHP_SAPI === 'cli' || self::is_by_editor();
    }

    // A person who is editing the site: in wp-admin, by its API, or at the command line.
    private static function is_by_editor(): bool
    {
        if (PHP_SAPI === 'cli') {
            return !defined('DOING_CRON') && !getenv('JOB_ID');
        }
        $user = $GLOBALS['current_user'] ?? null;
        $is_acting = $_SERVER['REQUEST_METHOD'] !== 'GET' || preg_grep('/nonce/i', array_keys($_GET));
        return !empty($user->allcaps['edit_posts']) && $is_acting && ($_POST['action'] ?? '') !== 'heartbeat';
    }

    private static function is_cacheable_render(): bool
    {
        return Reads::is_for_cache()
            && (Reads::$is_not_found || in_array(http_response_code(), [200, 301, 308, 410], true))
            && !(defined('DONOTCACHEPAGE') && DONOTCACHEPAGE)
            && !preg_grep('/^(set-cookie|tidegate-lifetime):|^cache-control:.*(no-|private)/i', headers_list());
    }

    private static function hashed(array $tags): array
    {
        $hashes = [];
        foreach ($tags as $tag) {
            $soft = $tag[0] === '~' ? '~' : '';
            $name = ltrim($tag, '~');
            $hashes[$soft . Reads::hash($name)] = $hashes[$soft . Reads::hash(Reads::family($name))] = true;
        }
        return array_map(strval(...), array_keys($hashes));
    }

    private static function note(array $change): void
    {
        $line = [json_encode($change, JSON_INVALID_UTF8_SUBSTITUTE) . "\n" => $change['always'] ?? false];
        if (self::$in_transaction !== null) {
            self::$in_transaction += $line;
        } elseif (!Reads::is_for_cache()) {
            self::write_down($line);
            if (count(self::$pending) >= self::MAX_PENDING) {
                [self::$pending, self::$journal] = [[], null];
            }
        }
        self::$pending += $line;
        if (self::$is_over) {
            self::send();
        } elseif (!self::$is_planned) {
            self::$is_planned = true;
            // Before the reply goes, and again after the last of the plugins' own shutdown work.
            add_action('shutdown', self::send(...), 0);
            register_shutdown_function(fn() => register_shutdown_function(function () {
                self::$is_over = true;
                self::send();
            }));
        }
    }

    private static function write_down(array $lines): void
    {
        self::$journal ??= self::JOURNALS . '/' . Store::now() . '-' . bin2hex(random_bytes(6));
        @file_put_contents(self::$journal, array_keys($lines), FILE_APPEND);
    }
}
