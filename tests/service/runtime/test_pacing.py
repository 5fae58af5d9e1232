from eigenstream_service.runtime.pacing import Cadence, Rest


def test_an_interval_stretches_but_never_shrinks():
    cadence = Cadence(5)
    cadence.done(100, stretched=2)
    assert cadence.due == 105
    cadence.done(105, stretched=60)
    assert cadence.due == 165


def test_steady_cost_earns_a_rest_and_one_slow_round_does_not():
    rest = Rest()
    rest.after("pca", now=10, cost=3)
    assert rest.until == 10
    rest.after("pca", now=20, cost=0.5)
    assert rest.until == 24.5
