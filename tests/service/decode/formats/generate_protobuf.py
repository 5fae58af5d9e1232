"""Protobuf types with no compiler, and seeded messages of them."""

import re

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field

from eigenstream_service.decode.formats.descriptors import _pool_of

SCALARS = [name.removeprefix("TYPE_").lower() for name in descriptor_pb2.FieldDescriptorProto.Type.keys()]  # noqa: SIM118
SCALARS = [name for name in SCALARS if name not in ("group", "message", "enum")]
IMPORTS = [f"google/protobuf/{name}.proto" for name in ("timestamp", "duration", "wrappers", "struct")]
IMPORTS += [f"google/type/{name}.proto" for name in ("date", "timeofday", "money")]


def file_of(name="row.proto", syntax="proto3", imports=(), **messages):
    """Fields are written as in a .proto file, without numbers: "optional double a; map<string,int32> b".

    Package `plant` holds them all, with an enum `Mode` if the file imports nothing of our own.
    """
    file = descriptor_pb2.FileDescriptorProto(name=name, package="plant", syntax=syntax, dependency=imports)
    if all("/" in imported for imported in imports):
        file.enum_type.add(
            name="Mode", value=[{"name": n, "number": i} for n, i in (("IDLE", 0), ("RUN", 1), ("X", 7))]
        )
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        listed = [field.split() for field in fields.split(";") if field.strip()]
        if any(words[0] == "oneof" for words in listed):
            message.oneof_decl.add(name="choice")
        for number, (*label, kind, field_name) in enumerate(listed, 1):
            if pair := re.fullmatch("map<(.*),(.*)>", kind):
                entry = message.nested_type.add(name=f"{field_name.title()}Entry", options={"map_entry": True})
                _add_field(entry, pair[1], "key", 1)
                _add_field(entry, pair[2], "value", 2)
                label, kind = ["repeated"], f"{message_name}.{entry.name}"
            field = _add_field(message, kind, field_name, number * (1 if number < 8 else 300))
            if label == ["repeated"]:
                field.label = field.LABEL_REPEATED
            elif label == ["oneof"]:
                field.oneof_index = 0
            elif label == ["optional"] and syntax == "proto3":
                field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{field_name}")
    return file


def _add_field(message, kind, name, number):
    field = message.field.add(name=name, number=number, label="LABEL_OPTIONAL")
    if kind in SCALARS:
        field.type = getattr(field, f"TYPE_{kind.upper()}")
    else:
        field.type = field.TYPE_ENUM if kind == "Mode" else field.TYPE_MESSAGE
        field.type_name = f".{kind}" if kind.startswith(("google.", "confluent.")) else f".plant.{kind}"
    return field


def class_of(name, *files):
    return message_factory.GetMessageClass(_pool_of(files).FindMessageTypeByName(f"plant.{name}"))


def described(folder, *files, message="Row"):
    """The flags that read messages of these files with no registry."""
    path = folder / f"{len(list(folder.iterdir()))}.desc"
    path.write_bytes(descriptor_pb2.FileDescriptorSet(file=files).SerializeToString())
    return {"format": "protobuf", "proto_descriptor": path, "proto_message": message}


def any_file(rng):
    known = ["Timestamp", "Duration", "DoubleValue", "StringValue", "UInt64Value", "Struct", "Value", "ListValue"]
    kinds = [*SCALARS, "double", "double", "Mode", "Inner", "Inner", "Row", "confluent.type.Decimal"]
    kinds += [f"google.protobuf.{name}" for name in known] + [
        f"google.type.{n}" for n in ("Date", "TimeOfDay", "Money")
    ]

    def fields():
        labels = ["", "", "", "repeated", "optional", "map"]
        listed = [(rng.choice(labels), rng.choice(kinds)) for _ in range(rng.randint(1, 9))]
        listed += [("oneof", rng.choice(kinds)) for _ in range(rng.choice([0, 2, 3]))]
        key = rng.choice(["string", "string", "sint32", "uint64"])
        return ";".join(
            f"map<{key},{kind}> f{i}" if label == "map" else f"{label} {kind} f{i}"
            for i, (label, kind) in enumerate(listed)
        )

    imports = [*IMPORTS, "confluent/type/decimal.proto"]
    return file_of(syntax=rng.choice(["proto3", "proto3", "proto2"]), imports=imports, Row=fields(), Inner=fields())


def filled(rng, message, depth=0):
    for field in message.DESCRIPTOR.fields:
        if (rng.random() < 0.3 and field.name != "bool_value") or (field.message_type and depth > 2):
            continue
        holder = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = field.message_type.fields
            for _ in range(rng.randint(0, 3)):
                if value.message_type:
                    filled(rng, holder[_any_scalar(rng, key)], depth + 1)
                else:
                    holder[_any_scalar(rng, key)] = _any_scalar(rng, value)
        elif field.is_repeated:
            for _ in range(rng.randint(0, 3)):
                filled(rng, holder.add(), depth + 1) if field.message_type else holder.append(_any_scalar(rng, field))
        elif field.message_type:
            filled(rng, holder, depth + 1).SetInParent()
        else:
            setattr(message, field.name, _any_scalar(rng, field))
    return message


def _any_scalar(rng, field):
    bits = 64 if field.cpp_type in (Field.CPPTYPE_INT64, Field.CPPTYPE_UINT64) else 32
    match field.cpp_type:
        case Field.CPPTYPE_DOUBLE | Field.CPPTYPE_FLOAT:
            return rng.choice([rng.gauss(0, 9)] * 9 + [0.0, float("nan"), float("-inf")])
        case Field.CPPTYPE_INT32 | Field.CPPTYPE_INT64:
            return rng.getrandbits(rng.randint(0, bits - 1)) ^ -rng.getrandbits(1)
        case Field.CPPTYPE_UINT32 | Field.CPPTYPE_UINT64:
            return rng.getrandbits(rng.randint(0, bits))
        case Field.CPPTYPE_BOOL:
            return rng.random() < 0.5
        case Field.CPPTYPE_ENUM:
            return rng.choice(field.enum_type.values).number
    if field.type == Field.TYPE_BYTES:
        return rng.randbytes(rng.randint(0, 20))
    return rng.choice(["", "a", "Évry", 'say "\\"', "1.5", "line\nbreak", "日本🙂"])
