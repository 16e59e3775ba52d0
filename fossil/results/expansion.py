"""Reading a Parquet file only if the table in it is not far larger than the file."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

MAX_EXPANSION = 100
SMALL_TABLE_BYTES = 256 << 20
_CELL_BYTES = 8


class TooLarge(Exception):
    pass


def read_within_limit(data: bytes, file: pq.ParquetFile, names: Sequence[str]) -> pa.Table:
    """`file` is `data`, opened. Its footer gives the number of cells, but not the length of repeated text."""
    room = max(SMALL_TABLE_BYTES, MAX_EXPANSION * len(data))
    schema = file.schema_arrow
    chunks = [
        (file.schema.column(column), file.metadata.row_group(group).column(column))
        for group in range(file.num_row_groups)
        for column in range(file.metadata.num_columns)
    ]
    texts = {leaf.path for leaf, _ in chunks if leaf.physical_type == "BYTE_ARRAY"} & set(schema.names)
    texts -= {
        leaf.path for leaf, chunk in chunks if any(each.startswith("DELTA") for each in chunk.encodings)
    }
    rows = sum(max(file.metadata.row_group(group).num_rows, 0) for group in range(file.num_row_groups))
    cells = sum(max(chunk.num_values, 0) * max(_CELL_BYTES, leaf.length) for leaf, chunk in chunks)
    room -= max(cells, rows * file.metadata.num_columns * _CELL_BYTES)
    for leaf, chunk in chunks:
        # Text that cannot be read as a dictionary may repeat its longest value in every cell.
        unknown = leaf.physical_type == "BYTE_ARRAY" and leaf.path not in texts
        unknown &= chunk.has_dictionary_page or "DELTA_BYTE_ARRAY" in chunk.encodings
        room -= max(chunk.total_uncompressed_size, 0) * (max(chunk.num_values, 1) if unknown else 1)
    if room < 0:
        raise TooLarge

    coded = sorted({leaf.path for leaf, chunk in chunks if leaf.path in texts and chunk.has_dictionary_page})
    table = pq.ParquetFile(pa.BufferReader(data), metadata=file.metadata, read_dictionary=coded).read(names)
    for column in table.columns:
        for part in column.chunks if pa.types.is_dictionary(column.type) else ():
            room -= pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0
    if room < 0:
        raise TooLarge
    return table.cast(pa.schema(map(schema.field, table.column_names), table.schema.metadata))
