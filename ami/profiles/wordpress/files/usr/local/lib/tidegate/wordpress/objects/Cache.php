<?php

namespace Tidegate;

/** WordPress's object cache: this request's own copies, in front of the fleet's. */
class Cache
{
    private const ROW_SECONDS = 24 * 3600, QUERY_SECONDS = 3600, INCREMENT_TRIES = 20;
    // Under an option's own key. One shared list of them would be lost whenever any option was added.
    private const NO_SUCH_OPTION = [null, ['no such option'], null];

    // By group and key. Plugins read these three by WordPress's names for them.
    public array $cache = [];
    public int $cache_hits = 0;
    public int $cache_misses = 0;
    // Of the lookups that went past this request's copies.
    public int $shared_hits = 0;
    public int $shared_misses = 0;

    private array $kinds = [], $families = [];
    // By group and key: the tags of what a value was made from, when it expires, Reads' clock when it was last
    // asked for, and whether it was missing.
    private array $sources = [], $expiries = [], $asked_at = [], $missed = [];

    public function __construct()
    {
        Prefetch::start();
        add_filter('pre_option', $this->recall_missing_option(...), PHP_INT_MAX, 2);
    }

    public function get($key, $group = 'default', $force = false, &$found = null)
    {
        $group = $group ?: 'default';
        if (!is_int($key) && !(is_string($key) && trim($key) !== '')) {
            return $found = false;
        }
        $is_held = isset($this->cache[$group][$key]) || array_key_exists($key, $this->cache[$group] ?? []);
        if (!$is_held || $force || isset($this->expiries[$group][$key]) && $this->expiries[$group][$key] < time()) {
            $is_held = $this->load($key, (string) $group, $is_held, (bool) $force);
        }
        if ($family = $this->families[$group] ?? '') {
            $key === 'last_changed' || Reads::$seen["$family.$key"] = ++Reads::$clock;
        }
        isset($this->sources[$group][$key]) && Reads::add(...$this->sources[$group][$key]);
        $this->asked_at[$group][$key] = Reads::$clock;
        if (!$found = $is_held) {
            $this->cache_misses++;
            return false;
        }
        $this->cache_hits++;
        $value = $this->cache[$group][$key];
        return is_object($value) ? clone $value : $value;
    }

    public function get_multiple($keys, $group = 'default', $force = false)
    {
        $group = (string) ($group ?: 'default');
        $wanted = array_filter((array) $keys, fn($key) => self::is_key($key) && !isset($this->cache[$group][$key]));
        if ($wanted && !in_array($this->kind($group), [Groups::Code, Groups::NotKept], true)) {
            Store::fetch(array_map(fn($key) => Store::key($group, $key), $wanted));
        }
        $values = [];
        foreach ($keys as $key) {
            $values[$key] = $this->get($key, $group, $force);
        }
        return $values;
    }

    public function add($key, $data, $group = 'default', $expire = 0)
    {
        $group = (string) ($group ?: 'default');
        $is_suspended = function_exists('wp_suspend_cache_addition') && wp_suspend_cache_addition();
        if ($is_suspended || !self::is_key($key) || $this->holds($key, $group)) {
            return false;
        }
        if ($this->kind($group, $key) !== Groups::Other) {
            return $this->put($key, $data, $group, $expire, is_change: false);
        }
        // Plugins use this as a lock, so it is decided in memcached.
        if (!isset($this->missed[$group][$key]) && $this->load($key, $group, false, false)) {
            return false;
        }
        $item = $this->item($key, $data, $group, $expire);
        if (!Store::swap($group, Store::key($group, $key), $item, $expire)) {
            return false;
        }
        $this->hold($key, $group, $item);
        return true;
    }

    public function set($key, $data, $group = 'default', $expire = 0)
    {
        if ($expire < 0) {
            return $this->delete($key, $group) || true;
        }
        return self::is_key($key) && $this->put($key, $data, (string) ($group ?: 'default'), $expire, is_change: true);
    }

    public function replace($key, $data, $group = 'default', $expire = 0)
    {
        $this->get($key, $group, false, $found);
        return $found && $this->set($key, $data, $group, $expire);
    }

    public function delete($key, $group = 'default', $deprecated = false)
    {
        $group = (string) ($group ?: 'default');
        if (!self::is_key($key)) {
            return false;
        }
        $kind = $this->kind($group, $key);
        $existed = $this->holds($key, $group) || $kind === Groups::Other && $this->load($key, $group, false, false);
        // Its readers are purged by the rows that it was made from, if those have changed.
        $is_from_rows = (bool) preg_grep('/^(list |post\.|term\.|row\.)/', $this->sources[$group][$key] ?? []);
        unset(
            $this->cache[$group][$key],
            $this->sources[$group][$key],
            $this->expiries[$group][$key],
            $this->missed[$group][$key],
        );
        if ($kind === Groups::Code) {
            return apcu_enabled() && apcu_delete("tidegate $group $key") || $existed;
        }
        $kind === Groups::NotKept || Store::bury([Store::key($group, $key)]);
        $kind === Groups::Other && $existed && !$is_from_rows && Changes::cached_value($group, $key);
        return $existed || $kind === Groups::Rows;
    }

    public function incr($key, $offset = 1, $group = 'default')
    {
        $group = (string) ($group ?: 'default');
        $is_shared = self::is_key($key) && $this->kind($group, $key) === Groups::Other;
        for ($tries = self::INCREMENT_TRIES; $tries > 0; $tries--) {
            $value = $this->get($key, $group, $is_shared, $found);
            if (!$found) {
                return false;
            }
            $value = max(0, (is_numeric($value) ? $value : 0) + (int) $offset);
            $expire = isset($this->expiries[$group][$key]) ? max(1, $this->expiries[$group][$key] - time()) : 0;
            if (!$is_shared) {
                return $this->set($key, $value, $group, $expire) ? $value : false;
            }
            $item = $this->item($key, $value, $group, $expire);
            if (Store::swap($group, Store::key($group, $key), $item, $expire)) {
                $this->hold($key, $group, $item);
                return $value;
            }
        }
        return false;
    }

    public function decr($key, $offset = 1, $group = 'default')
    {
        return $this->incr($key, -(int) $offset, $group);
    }

    public function add_multiple(array $data, $group = '', $expire = 0)
    {
        return self::for_each(array_keys($data), fn($key) => $this->add($key, $data[$key], $group, $expire));
    }

    public function set_multiple(array $data, $group = '', $expire = 0)
    {
        return self::for_each(array_keys($data), fn($key) => $this->set($key, $data[$key], $group, $expire));
    }

    public function delete_multiple(array $keys, $group = '')
    {
        return self::for_each($keys, fn($key) => $this->delete($key, $group));
    }

    public function flush()
    {
        $this->flush_runtime();
        Store::flush();
        Changes::unknown('wp_cache_flush()');
        return true;
    }

    public function flush_runtime()
    {
        $this->cache = $this->sources = $this->expiries = $this->asked_at = $this->missed = [];
        Store::forget();
        return true;
    }

    public function flush_group($group)
    {
        $group = (string) ($group ?: 'default');
        unset($this->cache[$group], $this->sources[$group], $this->expiries[$group], $this->missed[$group]);
        $this->kind($group) === Groups::NotKept || Store::flush($group);
        return true;
    }

    public function add_non_persistent_groups($groups)
    {
        foreach ((array) $groups as $group) {
            [$this->kinds[$group], $this->families[$group]] = [Groups::NotKept, ''];
        }
    }

    public function add_global_groups($groups)
    {
    }

    public function stats()
    {
        echo "<p><strong>Cache Hits:</strong> $this->cache_hits<br><strong>Cache Misses:</strong> $this->cache_misses</p>";
    }

    // WordPress looks in notoptions before it asks for an option.
    private function recall_missing_option(mixed $value, mixed $name): mixed
    {
        $held = $this->cache['options'] ?? [];
        $is_new = isset($held['alloptions']) && !isset($held['alloptions'][$name]) && !isset($held[$name])
            && !isset($held['notoptions'][$name]);
        $is_new && $value === false && $this->load($name, 'options', false, false);
        return $value;
    }

    private static function is_key(mixed $key): bool
    {
        return is_int($key) || is_string($key) && trim($key) !== '';
    }

    private static function for_each(array $keys, \Closure $act): array
    {
        return array_combine($keys, array_map($act, $keys));
    }

    private function holds(int|string $key, string $group): bool
    {
        return array_key_exists($key, $this->cache[$group] ?? []) && ($this->expiries[$group][$key] ?? INF) >= time();
    }

    private function kind(string $group, int|string $key = ''): Groups
    {
        if (!isset($this->kinds[$group])) {
            $this->kinds[$group] = Groups::of($group);
            $this->families[$group] = Groups::family($group)
                ?? ($this->kinds[$group] === Groups::Other ? "cached.$group" : '');
        }
        return Groups::is_code($group, $key) ? Groups::Code : $this->kinds[$group];
    }

    // Returns whether the key is held afterwards.
    private function load(int|string $key, string $group, bool $is_held, bool $force): bool
    {
        $kind = $this->kind($group, $key);
        // WordPress forces alloptions before it edits its own copy, which is never shared.
        if (
            $kind === Groups::NotKept
            || $group === 'options' && $key === 'notoptions'
            || $is_held && $key === 'alloptions'
        ) {
            return $is_held;
        }
        if ($kind === Groups::Code) {
            $item = apcu_enabled() ? apcu_fetch("tidegate $group $key") : null;
        } else {
            $name = Store::key($group, $key);
            $force && Store::fetch([$name], again: true);
            Prefetch::note($name);
            $item = Store::read($group, $name);
            $item ? $this->shared_hits++ : $this->shared_misses++;
        }
        if ($item === self::NO_SUCH_OPTION) {
            $this->cache['options']['notoptions'][$key] = true;
        } elseif ($item && ($item[2] ?? INF) >= time()) {
            $this->hold($key, $group, $item);
            return true;
        }
        // With memcached away, this request's copy is all there is.
        if ($force && !Store::is_reachable() && $this->holds($key, $group)) {
            return true;
        }
        unset($this->cache[$group][$key], $this->sources[$group][$key], $this->expiries[$group][$key]);
        $this->missed[$group][$key] = true;
        return false;
    }

    // A value was made from what has been read since it was asked for. Whoever uses it reads those too.
    private function item(int|string $key, mixed $data, string $group, int $expire): array
    {
        $kind = $this->kinds[$group];
        $asked_at = $this->asked_at[$group][$key] ?? null;
        $has_missed = isset($this->missed[$group][$key]);
        $is_made = match ($kind) {
            Groups::Queries => true,
            // A plugin may add to a list that it found. Anything else that it replaces is a stamp, or a visitor's own.
            Groups::Other => $has_missed ? !Groups::is_stamp($data) : is_array($data) && !Store::$has_written_rows,
            Groups::Rows => Groups::is_derived($group, $key),
            default => false,
        };
        // What is saved at the end was asked for at the start, and is not made from all that was read between.
        $is_made = $is_made && !($kind === Groups::Other && did_action('shutdown'));
        $sources = $is_made && $asked_at !== null ? Reads::since($asked_at) : [];
        if ($is_made && $kind === Groups::Other && isset($this->sources[$group][$key])) {
            $sources = Reads::folded(array_values(array_unique([...$this->sources[$group][$key], ...$sources])));
        }
        unset($this->missed[$group][$key]);
        return [is_object($data) ? clone $data : $data, $sources, $expire ? time() + $expire : null];
    }

    private function hold(int|string $key, string $group, array $item): void
    {
        [$this->cache[$group][$key], $sources, $this->expiries[$group][$key]] = $item;
        $this->sources[$group][$key] = $sources ?: null;
    }

    private function put(int|string $key, mixed $data, string $group, int $expire, bool $is_change): bool
    {
        $kind = $this->kind($group, $key);
        $follows_miss = isset($this->missed[$group][$key]);
        $is_same = $is_change && !$follows_miss && $this->holds($key, $group) && $this->cache[$group][$key] === $data;
        if ($group === 'options' && $key === 'notoptions') {
            $found_missing = array_intersect_key(
                array_diff_key((array) $data, $this->cache[$group][$key] ?? []),
                $this->missed[$group] ?? [],
            );
            foreach (array_keys($found_missing) as $option) {
                Store::fill(Store::key($group, $option), self::NO_SUCH_OPTION, self::ROW_SECONDS);
            }
            $kind = Groups::NotKept;
        }
        $item = $this->item($key, $data, $group, $expire);
        $this->hold($key, $group, $item);
        if ($kind === Groups::NotKept) {
            return true;
        }
        $name = Store::key($group, $key);
        if ($kind === Groups::Code) {
            apcu_enabled() && apcu_store("tidegate $group $key", [$data, [], $item[2]], $expire);
        } elseif ($kind === Groups::Queries) {
            isset($this->asked_at[$group][$key]) && self::share_query($name, $item);
        } elseif ($kind === Groups::Other) {
            $this->share($name, $group, $item, $expire, $follows_miss);
            !$follows_miss && !$is_same && Groups::is_transient($group) && Changes::cached_value($group, $key);
        } elseif ($follows_miss) {
            Store::fill($name, $item, $expire ?: self::ROW_SECONDS);
        } elseif ($is_change && !$is_same && $key !== 'alloptions') {
            Store::bury([$name]);
        }
        return true;
    }

    // The queries that look for a made-up URL are as unique as it is, so a flood of 404s must not leave them behind.
    private static function share_query(string $name, array $item): void
    {
        $offer = fn() => Store::offer($name, $item, self::QUERY_SECONDS);
        Reads::is_for_cache() && did_action('wp_loaded') && !did_filter('template_include')
            ? register_shutdown_function(fn() => http_response_code() === 404 || $offer())
            : $offer();
    }

    private function share(string $name, string $group, array $item, int $expire, bool $follows_miss): void
    {
        if ($follows_miss && !Store::$has_written_rows && !Groups::is_transient($group) && !Store::has_buried($name)) {
            Store::fill($name, $item, $expire);
        } elseif (!$follows_miss || !Store::swap($group, $name, $item, $expire) && !Store::is_buried($name)) {
            Store::write($group, $name, $item, $expire);
        }
    }
}
