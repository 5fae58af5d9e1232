"""State that a release wrote opens whole, with the same command line. The stored files are never written again.

Each holds a real run's settings, the live records of its state topic, and its last results. See record.py.
"""

from functools import partial

import pytest

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.cli.parser import parse
from eigenstream_service.errors import UserError
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import StateLog, StateStore
from eigenstream_service.state.entries import SHAPING, Choices
from tests.support.pipeline import restored
from tests.support.stored import FILES, assert_same_state, stored


def opened(file, *more_flags):
    if "flags" in file:
        _, settings = parse(["run", *file["flags"], *more_flags], {})
    else:
        settings = RunSettings.model_validate(file["settings"])
    log = StateLog(settings.state_topic, open_tail=None, writer=None)
    store = StateStore(settings, log, partial(Partition, settings, None))
    for key, value in file["state"]:
        log.ledger.apply(key, value)
    store.verify()
    return settings, {int(number): store.load(int(number)) for number in file["pca"]["offsets"]}


def published(settings, partitions):
    stream = MergedStream(settings, {number: each.view() for number, each in partitions.items()})
    found = {kind.NAME: kind(settings).all_messages(stream) for kind in ANALYSES}
    return {name: {key: each.model_dump(mode="json") for key, each in found[name].items()} for name in found}


def read_more(file, partitions):
    for each in partitions.values():
        each.read(Batch.of([Record(each.next_offset + n, *record) for n, record in enumerate(file["more"])]))


@pytest.mark.parametrize("name", FILES)
def test_stored_state_gives_the_results_that_it_gave_then_and_takes_more_records(name):
    file = stored(name)
    settings, partitions = opened(file)

    now = published(settings, partitions)
    # The first release only approximated the covariance of features with gaps.
    assert_same_state(now["pca"][""], file["pca"], tolerance=1e-3 if name == "format-1/json" else 1e-8)
    for keyed in ("drift", "keys"):
        assert now.get(keyed, {}).keys() >= file.get(keyed, {}).keys()

    saved_again = {number: restored(each, settings) for number, each in partitions.items()}
    read_more(file, saved_again)
    later = published(settings, saved_again)["pca"][""]
    assert_same_state(later, file["later"].get("pca", file["later"]), axes=not later["error_bound"])


def test_the_first_releases_drift_baseline_judges_the_very_next_records():
    file = stored("format-1-more/drift-baseline")
    settings, partitions = opened(file)
    read_more(file | {"more": file["more"][:150]}, partitions)
    [episode] = published(settings, partitions)["drift"].values()
    assert (episode["outcome"], episode["features"][0]) == ("open", "x4")


def test_the_stored_sketches_have_shrunk():
    assert all(stored(name)["pca"]["error_bound"] > 0 for name in FILES if "shrinking" in name)


def test_a_setting_that_the_user_changed_is_refused():
    with pytest.raises(UserError, match='--scaling was "center" and is now "none"'):
        opened(stored("format-1-more/every-setting"), "--scaling=none")
    with pytest.raises(UserError, match=r"--by was unset and is now \[\"x0\"\]"):
        opened(stored("format-1-more/map-by-id"), "--by=x0")


@pytest.mark.parametrize("name", SHAPING)
def test_a_default_that_has_moved_or_is_new_is_no_change(name):
    now = Choices.of(RunSettings(topic="t"))
    others = {key: value for key, value in now.values.items() if key != name}
    assert Choices(others | {name: "an earlier default"}, chosen=[]).change_to(now) is None
    assert Choices(others, chosen=[]).change_to(now) is None
    assert name.replace("_", "-") in Choices(others | {name: "a choice"}, chosen=[name]).change_to(now)
