"""`tidegate update`: resolves the config against wordpress.org, and writes the lock."""
