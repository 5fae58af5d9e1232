from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter

from eigenstream_service.messages.drift import Episode
from eigenstream_service.observe.gauges import ENDED_SECONDS, TOP, ResultGauges
from tests.support import results


def episode(number, outcome="open", key=None, generation=0):
    now, at = datetime.now(UTC), {"0": number}
    times = {"started": now, "alarmed": now, "ended": None, "offsets": at, "alarm_offsets": at, "last_offsets": at}
    facts = {"outcome": outcome, "score": number, "features": list("abcde"), "changes": []}
    return {f"e{number}": Episode(id=f"e{number}", generation=generation, key=key, **times, **facts)}


class Watched:
    def __init__(self):
        self.now, self.registry = 0, CollectorRegistry()
        self.gauges = ResultGauges(Counter("episodes", "", registry=self.registry), lambda: self.now)
        self.gauges.note("importance", {"": results.importance()})

    def samples(self, name):
        [family] = [each for each in self.gauges.collect() if each.name == f"eigenstream_{name}"]
        return [(*sample.labels.values(), sample.value) for sample in family.samples]

    @property
    def announced(self):
        return self.registry.get_sample_value("episodes_total")


def test_an_episode_counts_once_and_is_shown_for_a_while_after_its_end():
    watched = Watched()
    for outcome in ("open", "open", "recovered", "recovered"):
        watched.gauges.note("drift", episode(7, outcome, key="pump"))
    assert (watched.announced, watched.samples("drift_open_episodes")) == (1, [(0,)])
    assert watched.samples("drift_episode_score") == [("pump", "a,b,c", "", "recovered", 7)]
    watched.now = ENDED_SECONDS
    assert watched.samples("drift_episode_score") == []


def test_what_an_earlier_publisher_announced_is_no_news_but_still_shows_while_it_is_open():
    watched = Watched()
    watched.gauges.announced = {"0": 100}
    watched.gauges.resume("drift", episode(1) | episode(2, generation=9) | episode(3, "accepted"), generation=0)
    watched.gauges.note("drift", episode(4, "recovered") | episode(5, key="k"))
    assert watched.announced == 0
    assert sorted(sample[-1] for sample in watched.samples("drift_episode_score")) == [1, 5]


def test_labels_stay_bounded_and_distinct_however_many_episodes_there_are():
    watched = Watched()
    for number in range(1, 1001):
        watched.gauges.note("drift", episode(number, key=f"k{number // 2}"))
    shown = watched.samples("drift_episode_score")
    assert len({sample[:-1] for sample in shown}) == len(shown) <= TOP
    assert sorted(sample[-1] for sample in shown)[-2:] == [999, 1000]
    assert (watched.samples("drift_open_episodes"), watched.samples("series_drifting")) == ([(1000,)], [(501,)])
