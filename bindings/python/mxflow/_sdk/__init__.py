"""The classes and commands that have the very arguments and habits of MemryX's SDK."""
