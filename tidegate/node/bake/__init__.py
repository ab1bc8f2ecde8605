"""What runs on the builder, while an image is made."""
