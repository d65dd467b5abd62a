"""Saves an order and its receipt in one transaction, with nothing but SQL.

    remito serve &
    python3 examples/orders.py remito.db 812 ana@example.com

On PostgreSQL the statements are the same, in the driver's own placeholders.
"""

import argparse
import sqlite3
import sys
from contextlib import closing


def place_order(database: sqlite3.Connection, number: int, email: str) -> None:
    """Commits both rows or neither, so no order lacks a receipt and no receipt an order."""
    with database:
        database.execute(
            "INSERT INTO pending_notifications (channel, recipient, subject, text_body, external_id, source)"
            " VALUES ('email', ?, ?, 'Thank you. It is on its way.', ?, 'shop')",
            (email, f"Your order {number}", f"order-{number}"),
        )
        database.execute("INSERT INTO orders (number, email) VALUES (?, ?)", (number, email))


def main() -> None:
    parser = argparse.ArgumentParser(description="Place an order, and have Remito send its receipt.")
    parser.add_argument("database", help="the SQLite file that Remito runs on")
    parser.add_argument("number", type=int)
    parser.add_argument("email")
    arguments = parser.parse_args()

    with closing(sqlite3.connect(arguments.database, timeout=30)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS orders (number INTEGER PRIMARY KEY, email TEXT NOT NULL)")
        try:
            place_order(database, arguments.number, arguments.email)
        except sqlite3.IntegrityError:
            sys.exit(f"Order {arguments.number} exists already, so no receipt was sent.")
    print(f"Saved. Follow its receipt with: remito trace order-{arguments.number}")


if __name__ == "__main__":
    main()
