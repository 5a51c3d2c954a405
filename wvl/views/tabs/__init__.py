"""The explorer's tabs. Each is a function of an address and of what is on disk."""
