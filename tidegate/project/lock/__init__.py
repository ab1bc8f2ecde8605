"""tidegate.lock, which pins WordPress and its plugins, and the downloads that it names."""
