"""The program that a keeper starts for anything more than a plain command."""
