"""Seeded shop events: visits of a few events each, to a catalogue with skewed popularity."""

from collections.abc import Callable

import numpy as np
import polars as pl

VERSION = 1
"""Part of the cache's folder name. Raise it when the data changes."""

PRODUCTS = 100_000
CATEGORIES = 600
BRANDS = 3_000
START_MICROSECONDS = 1_569_888_000_000_000

DEPARTMENTS = ["electronics", "appliances", "computers", "apparel", "furniture", "auto", "kids"]
GROUPS = ["audio", "kitchen", "video", "accessories", "environment", "bedroom", "tools", "shoes"]
ITEMS = ["headphone", "washer", "tv", "refrigerators", "vacuum", "bed", "drill", "keds", "player"]
SYLLABLES = ["sa", "m", "sung", "ap", "ple", "xi", "ao", "mi", "lu", "cen", "te", "bo", "sch", "ny"]


def products(_rows: int = 0) -> pl.DataFrame:
    """One row for each product_id: category_id, category_code, brand and list_price."""
    random = np.random.default_rng(1)
    ids = 2_053_013_552_226_107_603 + np.cumsum(random.integers(1, 2**25, CATEGORIES))
    codes = [
        ".".join(random.choice(part) for part in (DEPARTMENTS, GROUPS, ITEMS))
        if random.random() < 0.7
        else None
        for _ in range(CATEGORIES)
    ]
    brands = [
        "".join(random.choice(SYLLABLES, random.integers(2, 6))) if random.random() < 0.86 else None
        for _ in range(BRANDS)
    ]
    category = (random.random(PRODUCTS) ** 2 * CATEGORIES).astype(np.int64)
    brand = (random.random(PRODUCTS) ** 3 * BRANDS).astype(np.int64)
    return pl.DataFrame(
        {
            "product_id": 1e6 + np.cumsum(random.integers(1, 500, PRODUCTS)),
            "category_id": ids[category],
            "category_code": pl.Series(codes).gather(category),
            "brand": pl.Series(brands).gather(brand),
            "list_price": np.round(random.lognormal(4.6, 1.2, PRODUCTS) + 0.5, 2),
        }
    )


def session_ids(random: np.random.Generator, count: int) -> pl.Series:
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)
    text = digits[random.integers(0, 16, (count, 36), np.uint8)]
    text[:, [8, 13, 18, 23]] = ord("-")
    return pl.Series(text.view("S36").ravel()).cast(pl.String)


def events(rows: int) -> pl.DataFrame:
    """Nine columns in time order. category_code and brand have nulls."""
    random = np.random.default_rng(2)
    sessions = max(rows // 5, 1)
    session = np.arange(rows) // 5 + random.integers(0, 200, rows)
    session %= sessions
    users = 5e8 + random.integers(0, max(rows // 14, 1), sessions) * 7
    popularity = random.permutation(PRODUCTS)
    product = products()[popularity[(random.random(rows) ** 4 * PRODUCTS).astype(np.int64)]]
    seconds = np.sort(random.integers(0, 31 * 86_400, rows))
    kind = random.choice(3, rows, p=[0.9, 0.06, 0.04])
    discount = random.choice([1, 0.95, 0.9], rows, p=[0.8, 0.1, 0.1])
    return pl.DataFrame(
        {
            "event_time": pl.Series(START_MICROSECONDS + seconds * 10**6).cast(pl.Datetime("us")),
            "event_type": pl.Series(["view", "cart", "purchase"]).gather(kind),
            "product_id": product["product_id"],
            "category_id": product["category_id"],
            "category_code": product["category_code"],
            "brand": product["brand"],
            "price": np.round(product["list_price"].to_numpy() * discount, 2),
            "user_id": users[session],
            "user_session": session_ids(random, sessions).gather(session),
        }
    )


def events_by_user(rows: int) -> pl.DataFrame:
    """The events sorted by user_id, then time."""
    return events(rows).sort("user_id", maintain_order=True)


def measures(rows: int) -> pl.DataFrame:
    """Eight random numbers, and keys: in order, all distinct, skewed, of 100 values and of one."""
    random = np.random.default_rng(11)
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "shuffled": random.permutation(rows),
            "skewed": np.floor(random.random(rows) ** 8 * rows),
            "site": random.integers(0, 100, rows),
            "one": np.ones(rows),
            **{f"x{number}": random.random(rows) * number for number in range(1, 9)},
        }
    ).cast(pl.Float64)


def sensors(rows: int) -> pl.DataFrame:
    """3,000 numbers, in one row for every 500."""
    values = np.random.default_rng(12).random((3000, max(rows // 500, 2)))
    ids = np.arange(values.shape[1], dtype=np.float64)
    numbers = {f"x{number + 1}": column for number, column in enumerate(values)}
    return pl.DataFrame({"id": ids, "site": ids % 10, **numbers})


def letters(rows: int) -> pl.DataFrame:
    """Texts of 900 bytes that differ only at their end, in one row for every 10."""
    count = max(rows // 10, 5)
    endings = np.random.default_rng(13).integers(0, count // 5, count)
    frame = pl.DataFrame({"id": np.arange(count, dtype=np.float64), "body": endings})
    return frame.with_columns(body="the same long opening " * 40 + pl.col("body").cast(pl.String))


def as_sas_can_hold(frame: pl.DataFrame) -> pl.DataFrame:
    """A SAS number cannot hold the 19-digit category_id, so it goes as text."""
    return frame.with_columns(pl.col("category_id").cast(pl.String))


TABLES: dict[str, Callable[[int], pl.DataFrame]] = {
    "events": events,
    "events_by_user": events_by_user,
    "letters": letters,
    "measures": measures,
    "products": products,
    "sensors": sensors,
}
