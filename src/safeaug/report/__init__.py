"""A result in words, in pictures and as one HTML page."""
