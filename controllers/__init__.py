"""The built-in control laws, one a file."""
