"""Random operators: their distributions, their seeds, and the same bits on both backends."""

import math

import numpy as np
import pytest
import tandem
from graphs import f32, i64, model_of, plan_of

COUNT = 200_001
X = {"x": np.zeros(COUNT, np.float32)}


def draw(body, device="cpu", inputs=X, outputs="y", **options):
    plan = plan_of(model_of(body, inputs, outputs=outputs), device)
    return [tensor.numpy() for tensor in plan.run(inputs, **options)]


def distance_from(cdf, sample):
    """Kolmogorov and Smirnov's statistic, which is under 2 for all but one sample in a thousand."""
    chances = np.vectorize(cdf)(np.sort(sample.ravel()).astype(float))
    return np.abs(chances - (np.arange(sample.size) + 0.5) / sample.size).max() * sample.size**0.5


@pytest.mark.parametrize("call", ["Like <{}> (x)", f" <shape = [{COUNT}], {{}}> ()"])
def test_the_distributions(call):
    (y,) = draw("y = RandomNormal" + call.format("mean = 3.0, scale = 2.0"), seed=1)
    assert distance_from(lambda v: (1 + math.erf((v - 3) / 8**0.5)) / 2, y) < 2
    assert abs(np.corrcoef(y[:-1], y[1:])[0, 1]) < 0.01
    assert 4 < np.abs(y - 3).max() / 2 < 6
    (y,) = draw("y = RandomUniform" + call.format("low = -1.0, high = 3.0, dtype = 11"), seed=1)
    assert y.dtype == np.float64
    assert distance_from(lambda v: (v + 1) / 4, y) < 2


def test_bernoulli_and_multinomial_follow_their_chances(device):
    chances = np.tile(f32([0, 0.1, 0.5, 1]), (50_000, 1))
    (y,) = draw("y = Bernoulli <dtype = 9> (x)", device, {"x": chances}, seed=2)
    np.testing.assert_allclose(y.mean(0), chances[0], atol=0.01)
    assert y[:, 3].all() and not y[:, 0].any()

    chances = f32([[0, 0.2, 0, 0.7, 0.1, 0], [1, 0, 0, 0, 0, 0], [0.25, 0, 0, 0, 0, 0.75]])
    with np.errstate(divide="ignore"):
        logits = {"x": np.log(chances) + 100}
    (y,) = draw("y = Multinomial <sample_size = 50000> (x)", device, logits, seed=2)
    shares = np.stack([np.bincount(row, minlength=6) for row in y]) / 50_000
    assert y.dtype == np.int32
    np.testing.assert_allclose(shares, chances, atol=0.01)
    assert not shares[chances == 0].any()


def test_both_backends_give_the_same_bits(opencl):
    body = "y = RandomNormalLike(x) z = RandomUniformLike(x)"
    results = [draw(body, name, outputs="y z", seed=2**64 - 5) for name in ("cpu", opencl)]
    assert np.stack(results[0]).tobytes() == np.stack(results[1]).tobytes()
    assert tandem.check(plan_of(model_of(body, X, outputs="y z"), opencl), X).passed


def test_only_a_seed_makes_runs_alike():
    body = (
        "y = RandomUniformLike(x) z = RandomUniformLike(x) w = RandomUniformLike <seed = 4.0> (x)"
    )
    plan = plan_of(model_of(body, X, outputs="y z w"), "cpu")
    runs = [np.stack(plan.run(X, seed=seed)) for seed in (None, None, 7, 7, 8)]
    assert [np.array_equal(runs[0][i], runs[1][i]) for i in range(3)] == [False, False, True]
    assert np.array_equal(runs[2], runs[3])
    assert abs(np.corrcoef(runs[2][0], runs[4][0])[0, 1]) < 0.01
    assert abs(np.corrcoef(runs[2][0], runs[2][1])[0, 1]) < 0.01
    with pytest.raises(ValueError, match="seed must be"):
        plan.run(X, seed=-1)


@pytest.mark.parametrize("seed", ["", ", seed = 1.0"])
def test_each_pass_of_each_loop_draws_anew(seed):
    loop = f"""Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[] r) {{
        d = Identity(c) r = RandomUniform <shape = [2]{seed}> () }}>"""
    both = draw(f"y = {loop} z = {loop}", inputs={"n": i64(50)}, outputs="y z", seed=0)
    assert len(np.unique(both)) == 200


def test_a_models_own_input_may_be_called_seed():
    plan = plan_of(model_of("y = Neg(seed)", {"seed": f32(1)}), "cpu")
    assert plan.run(seed=f32(3))[0].item() == -3


def test_a_chain_draws_on_each_run_and_a_trace_is_refused():
    model = tandem.Model.from_bytes(model_of("y = RandomNormalLike(x)", X).SerializeToString())
    plan = tandem.Model.trace(tandem.relu, X["x"]).then(model).compile("cpu")
    assert not np.array_equal(plan.run(X["x"])[0], plan.run(X["x"])[0])
    with pytest.raises(tandem.UnsupportedError, match="differ on each run"):
        tandem.Model.trace(model, X["x"])
