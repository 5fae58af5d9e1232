"""The kinds of topic that are timed."""

from dataclasses import dataclass

WIDTHS = (16, 128, 768, 4096)
FORMS = {"objects": "JSON objects", "arrays": "JSON arrays", "f32": "f32", "avro": "Avro"}
# These run for long enough to hold checkpoints and a snapshot, and beside every peer.
_HEADLINES = ("objects-16", "objects-128", "arrays-768", "f32-128")


@dataclass(frozen=True)
class Cell:
    name: str
    label: str
    features: int = 128
    form: str = "objects"
    partitions: int = 4
    codec: str = "none"
    batch_records: int = 10_000  # The most in one Kafka batch. This is librdkafka's default.
    tls: bool = False
    plain: bool = False  # Plain JSON or f32: the cells of the geometric mean.
    series: int = 0
    flags: tuple[str, ...] = ()  # Beside those that its format needs.
    target: float = 5  # The least ratio to confluent-kafka + IncrementalPCA that the project aims for.

    @property
    def headline(self) -> bool:
        return self.name in _HEADLINES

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


def _keyed(series: int) -> Cell:
    label = f"32 features, `--by` {series:,} series"
    return Cell(f"by-{series}", label, 32, "keyed", series=series, flags=("--by", "device"), target=2)


CELLS = {
    cell.name: cell
    for cell in [
        *(plain(form, features) for form in ("objects", "arrays", "f32") for features in WIDTHS),
        plain("avro", 16),
        plain("avro", 128),
        Cell("avro-traced", "Avro with tracing headers and 24 schemas", form="avro-traced"),
        Cell("protobuf-16", "16 features, Protobuf", 16, "protobuf", target=2),
        Cell("protobuf-128", "128 features, Protobuf", 128, "protobuf", target=2),
        Cell("msgpack", "MessagePack", form="msgpack", flags=("--format", "msgpack")),
        Cell("unkeyed", "32 features from 10,000 devices, without `--by`", 32, "keyed", series=10_000),
        _keyed(100),
        _keyed(10_000),
        Cell("joined", "One metric a message, from 20 hosts of 32", 32, "metrics", series=20, target=3),
        Cell("categories", "8 fields with `--categorical` too", form="categories", flags=("--categorical", "kind_*")),
        Cell("target", "`--target`", form="target", flags=("--target", "outcome")),
        Cell("sparse", "Sparse: 40 of 2,048 words", 2048, "sparse", flags=("--missing", "zero")),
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
        Cell("single", "Batches of 1 record", batch_records=1),
    ]
}
