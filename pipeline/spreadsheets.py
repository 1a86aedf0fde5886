"""Keep users' text as text in the CSV files that we write."""


def no_formula(value: object) -> object:
    """Spreadsheets run text that starts as a formula does; an apostrophe stops them."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else value
