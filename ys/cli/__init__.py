"""The command line: flags in, tables and JSON out."""
