"""The limits on a YAML file, which bound the time and the memory that reading one takes."""

MAX_BYTES = 1024 * 1024
MAX_VALUES = 50_000
"""Keys, scalars, lists and mappings, with aliases expanded."""
MAX_SCHEMA_VALUES = 2_000
MAX_PATTERN_CHARACTERS = 100_000
MAX_DEPTH = 32
MAX_PROBLEMS = 50
TOO_DEEP = f"the file is nested deeper than the limit of {MAX_DEPTH} levels"
TOO_LARGE = "with its aliases expanded, the file is over the limit of 1 MiB."
TOO_MANY = (
    f"with its aliases expanded, the file is over the limit of 1 MiB or {MAX_VALUES:,} keys and values."
)
