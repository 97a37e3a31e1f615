"""Ids for rows that have none: a hash of the values, and of the rank among identical rows.

The hash takes the parsed values of the schema's columns, so that neither a file's format nor its
order of columns changes an id. Ledgers hold these ids: a change here makes old rows look new.
"""

import binascii

import numpy as np
from numpy.typing import NDArray

from models.arrays import Flags, Texts
from models.schema import Schema
from models.transactions import Transactions, text_keys
from replay.layout import name_key

Hashes = NDArray[np.uint64]


def row_hashes(transactions: Transactions, schema: Schema) -> Hashes:
    # As float32, a number is the same in a file that kept 15 digits as in one that kept 17.
    numbers = transactions.numeric.astype(np.float32) + np.float32(0)  # -0 becomes 0
    numbers[np.isnan(numbers)] = np.nan  # NaN has many bit patterns
    columns = dict(zip(schema.numeric, numbers.view(np.uint32).T, strict=True))
    texts = dict(zip(schema.categorical, transactions.categorical.T, strict=True))
    if schema.card:
        texts[schema.card] = transactions.card
    if schema.merchant:
        texts[schema.merchant] = transactions.merchant
    columns |= {name: text_keys(column) for name, column in texts.items()}
    if schema.time:
        columns[schema.time] = (np.round(transactions.time, 3) + 0.0).view(np.uint64)
    salts = text_keys(np.array([name_key(name) for name in columns], object))
    hashes = np.zeros(len(transactions), np.uint64)
    for salt, column in zip(salts, columns.values(), strict=True):
        hashes += _mixed(column.astype(np.uint64) ^ salt)
    return hashes


def is_repeated(hashes: Hashes) -> Flags:
    """Which hashes occur more than once."""
    order = np.argsort(hashes)
    ordered, repeated = hashes[order], np.zeros(len(hashes), bool)
    pairs = np.flatnonzero(ordered[1:] == ordered[:-1])
    repeated[order[pairs]] = repeated[order[pairs + 1]] = True
    return repeated


def ranked(hashes: Hashes) -> Hashes:
    """Each hash joined with the number of equal ones before it."""
    copies = np.flatnonzero(is_repeated(hashes))
    copies = copies[np.argsort(hashes[copies], kind="stable")]
    ranks = np.zeros_like(hashes)
    ranks[copies] = np.arange(len(copies)) - np.searchsorted(hashes[copies], hashes[copies])
    return _mixed(hashes + _mixed(ranks))


def id_texts(hashes: Hashes) -> Texts:
    """The leading letter keeps a spreadsheet from taking an id for a number."""
    characters = np.full((len(hashes), 18), (ord("t"),) * 17 + (ord(" "),), np.uint8)
    digits = binascii.hexlify(hashes.astype(">u8").tobytes())
    characters[:, 1:17] = np.frombuffer(digits, np.uint8).reshape(-1, 16)
    return np.fromiter(characters.tobytes().decode().split(), object, len(hashes))


def _mixed(bits: Hashes) -> Hashes:
    """SplitMix64's finaliser: a one-to-one map in which every bit moves every other."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
