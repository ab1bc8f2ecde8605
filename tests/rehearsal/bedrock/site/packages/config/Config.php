<?php
// Stands in for Bedrock's library, which collects constants and refuses any that is already defined.

namespace Roots\WPConfig;

class Config
{
    private static array $wanted = [];

    public static function define(string $name, mixed $value): void
    {
        defined($name) && throw new \RuntimeException("$name is already defined");
        self::$wanted[$name] = $value;
    }

    public static function apply(): void
    {
        foreach (self::$wanted as $name => $value) {
            define($name, $value);
        }
    }
}
