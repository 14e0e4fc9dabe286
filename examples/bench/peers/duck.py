"""DuckDB's side of the benchmark. Usage: duck.py words|sort|sum INPUT OUTPUT"""

import sys

import duckdb

# The text has no quoting, and no byte 1, so that a line is one column.
LINES = """read_csv($input, columns = {'line': 'VARCHAR'}, delim = '\x01',
    quote = '', escape = '', header = false, auto_detect = false)"""

QUERIES = {
    "words": f"""SELECT word, count(*) FROM (
        SELECT unnest(regexp_extract_all(line, '\\w+')) AS word FROM {LINES}
    ) GROUP BY word""",
    "sort": f"SELECT line FROM {LINES} ORDER BY line",
    "sum": """SELECT city, sum(amount)
        FROM read_csv($input, header = true, types = {'amount': 'DECIMAL(18, 2)'})
        GROUP BY city""",
}


def main() -> None:
    task, source, output = sys.argv[1:]
    ordered = task == "sort"
    database = duckdb.connect(
        config={"threads": 2, "preserve_insertion_order": ordered}
    )
    separator = "\x01" if ordered else "\t"
    database.execute(
        f"""COPY ({QUERIES[task]}) TO $output
        (FORMAT csv, HEADER false, DELIMITER '{separator}', QUOTE '')""",
        {"input": source, "output": output},
    )


if __name__ == "__main__":
    main()
