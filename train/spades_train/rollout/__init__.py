"""Playing the hands that an update learns from."""
