<?php

namespace Tidegate;

/**
 * What this request has read, as tags. A page is purged when one of them changes.
 *
 * A tag is a family and what picks one of it out, such as post.12 or postmeta.12._price. One that starts with
 * "list " names a search, whose answer can change although nothing that it returned has.
 */
final class Reads
{
    // nginx takes 32 KB of headers.
    private const MAX_TAGS = 1500;
    private const MAX_REMEMBERED = 20_000;

    // Each tag, with the clock's value when it was last read.
    public static array $seen = [];
    public static int $clock = 0;
    // Whether WordPress itself found nothing at this URL.
    public static bool $is_not_found = false;
    private static int $forgotten_at = -1;

    // Only the cache's own requests come by this listener with this header.
    public static function is_for_cache(): bool
    {
        return isset($_SERVER['HTTP_SURROGATE_CAPABILITY']) && str_starts_with($_SERVER['SERVER_ADDR'] ?? '', 'unix:');
    }

    public static function start(): void
    {
        add_filter('pre_option', static function ($value, $name) {
            self::$seen["option.$name"] = ++self::$clock;
            return $value;
        }, PHP_INT_MIN, 2);
        foreach (['post', 'term', 'user', 'comment'] as $type) {
            add_filter("get_{$type}_metadata", static function ($value, $id, $key) use ($type) {
                // The second is what a key that changes all the time is purged by.
                self::$seen["{$type}meta.$id.$key"] = self::$seen["any-{$type}meta.$key"] = ++self::$clock;
                return $value;
            }, PHP_INT_MIN, 3);
        }
        // The count is a column of the post, but a comment must not purge every page that links to it.
        add_filter('get_comments_number', static function ($number, $id) {
            self::add("comments-of.$id");
            return $number;
        }, 10, 2);
        add_action('wp', static fn() => self::add(...array_map(
            fn($post) => 'comments-of.' . ($post->ID ?? $post),
            $GLOBALS['wp_query']->posts ?? [],
        )));
    }

    public static function add(string ...$tags): void
    {
        if (count(self::$seen) > self::MAX_REMEMBERED) {
            [self::$seen, self::$forgotten_at] = [[], self::$clock];
        }
        self::$clock++;
        foreach ($tags as $tag) {
            self::$seen[$tag] = self::$clock;
        }
    }

    public static function since(int $clock): array
    {
        if ($clock <= self::$forgotten_at) {
            return ['any'];
        }
        $tags = [];
        foreach (self::$seen as $tag => $at) {
            $at > $clock && $tags[] = $tag;
        }
        return self::folded($tags);
    }

    // A page's tags, as the cache knows them.
    public static function of_page(): array
    {
        // A list beside a page's own subject only expires it. Else each new post would leave the whole site cold.
        $has_query = did_action('wp') && !is_feed();
        $is_post = $has_query && is_single();
        $hashes = [self::hash('site')];
        foreach (self::since(0) as $tag) {
            $is_aside = $has_query && str_starts_with($tag, 'list ')
                && ($is_post || !str_starts_with($tag, 'list posts'));
            $hashes[] = $tag === 'any' ? $tag : self::hash($is_aside ? "aside $tag" : $tag);
        }
        return $hashes;
    }

    public static function hash(string $tag): string
    {
        return hash('xxh32', $tag);
    }

    // Every change to a tag also purges this, which stands for its whole family on a page that read too many.
    public static function family(string $tag): string
    {
        return explode('.', $tag, 2)[0] . '.all';
    }

    public static function folded(array $tags): array
    {
        if (count($tags) <= self::MAX_TAGS) {
            return $tags;
        }
        $families = [];
        foreach ($tags as $tag) {
            $families[$tag === 'any' ? $tag : self::family($tag)][] = $tag;
        }
        uasort($families, fn($a, $b) => count($a) <=> count($b));
        $kept = [];
        foreach ($families as $family => $members) {
            array_push(
                $kept,
                ...(count($kept) + count($members) < self::MAX_TAGS - count($families) ? $members : [$family]),
            );
        }
        return $kept;
    }
}
