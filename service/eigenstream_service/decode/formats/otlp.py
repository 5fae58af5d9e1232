"""OpenTelemetry metrics in Protobuf, read as the document that the same export in JSON would be."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric, MetricsData

from eigenstream_service.decode.formats.protobuf import Documents, parse
from eigenstream_service.decode.outcome import Reason, RefusalError

# An export request, which is what the collector sends, has the same fields.
METRICS: Any = MetricsData.DESCRIPTOR
# Logs and traces are nested in the same way, and may parse as metrics. But these are then absent.
REQUIRED: Any = (METRICS.fields_by_name["resource_metrics"], Metric.DESCRIPTOR.fields_by_name["name"])


class OtlpDocuments(Documents):
    """OTLP's JSON has keys in camel case, enums as numbers and long integers in quotes, and leaves defaults out."""

    def key(self, field: Field) -> str:
        return field.json_name

    def stands_in(self, field: Field) -> bool:
        return False

    def in_quotes(self, field: Field) -> bool:
        return field.cpp_type in (Field.CPPTYPE_INT64, Field.CPPTYPE_UINT64)

    def symbol(self, field: Field, number: int) -> Any:
        return number

    def read(self, payload: bytes) -> Any:
        refusal = RefusalError(Reason.NOT_OTLP, "The message is not an export of OpenTelemetry metrics.")
        try:
            message: Any = parse(METRICS, payload)
        except RefusalError:
            raise refusal from None
        resources = message.resource_metrics
        named = all(metric.name for each in resources for scope in each.scope_metrics for metric in scope.metrics)
        if not named or not any(each.HasField("resource") or each.scope_metrics for each in resources):
            raise refusal
        return self.document(message)
