"""Input, checked once at the entrance. Nothing below this layer validates again."""
