"""What an importance message says of the fields that are not plain measurements."""

from eigenstream_service.messages.importance import ImportanceResult, Role


def roles(result: ImportanceResult) -> dict[str, Role]:
    """Each such field's role and the reason for it. One that is only known to be left out is `ignored`."""
    ignored = {name: Role(role="ignored", reason=why) for name, why in result.ignored.items()}
    return result.roles | {name: role for name, role in ignored.items() if name not in result.roles}


def unlisted(result: ImportanceResult) -> int:
    """How many ignored fields the message had no room to name."""
    return max(0, result.ignored_count - len(result.ignored))


def nothing_usable(result: ImportanceResult) -> bool:
    """Whether messages were read, and none of them gave a feature a value."""
    read_any = result.records or result.dead_letters or result.filtered or result.ignored
    return bool(read_any) and not (result.records and result.features)
