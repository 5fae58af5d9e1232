"""The kinds of topic that are timed."""

from dataclasses import dataclass

WIDTHS = (16, 128, 768, 4096)
FORMS = {"objects": "JSON objects", "arrays": "JSON arrays", "f32": "f32", "avro": "Avro"}


@dataclass(frozen=True)
class Cell:
    name: str
    label: str
    features: int = 128
    form: str = "objects"
    partitions: int = 4
    codec: str = "none"
    batch_records: tuple[int, int] | None = None  # Fewest and most; None is as full as librdkafka makes them.
    tls: bool = False
    plain: bool = False  # Plain JSON or f32: the cells of the geometric mean.

    @property
    def names(self) -> list[str]:
        return [f"f{index}" for index in range(self.features)]

    @property
    def planted(self) -> int:
        """The first so many features move together, and every contender must find that."""
        return self.features // 4


def plain(form: str, features: int, partitions: int = 4) -> Cell:
    label = f"{features:,} features, {FORMS[form]}"
    return Cell(f"{form}-{features}", label, features, form, partitions, plain=form != "avro")


CELLS = {
    cell.name: cell
    for cell in [
        *(plain(form, features) for form in FORMS for features in WIDTHS),
        Cell("mixed", "An id, a timestamp and a string too", form="mixed"),
        Cell("nested", "A nested embedding", form="nested"),
        Cell("nulls", "5% nulls", form="nulls"),
        Cell("absent", "5% of keys absent", form="absent"),
        Cell("digits", "17-digit floats", form="digits"),
        Cell("spaced", "Python's default spacing", form="spaced"),
        Cell("orders", "Two key orders", form="orders"),
        Cell("bad", "1% bad records", form="bad"),
        Cell("zstd", "zstd", codec="zstd"),
        Cell("lz4", "lz4", codec="lz4"),
        Cell("tls", "TLS", tls=True),
        Cell("partitions", "24 partitions", partitions=24),
        Cell("small-batches", "Batches of 1 to 10 records", batch_records=(1, 10)),
        Cell("single", "Batches of 1 record", batch_records=(1, 1)),
    ]
}
