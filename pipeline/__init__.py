"""From recordings to windows and image features. Importing this package loads no numerical library."""
