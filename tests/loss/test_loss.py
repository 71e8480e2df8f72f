import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.dense import dense_dcorr_sq
from disco_fever import DisCoLoss, InputError, distance_corr, distance_correlation_sq
from disco_fever.stats.dcor.function import MAX_PAIRWISE_ROWS, dcorr_sq

MASS, SCORE = [50.0, 80.0, 120.0, 300.0], [0.1, 0.9, 0.4, 0.6]


def value_and_gradients(function, x, y, *rest):
    x, y = x.clone().requires_grad_(), y.clone().requires_grad_()
    value = function(x, y, *rest)
    return value.detach(), *torch.autograd.grad(value, (x, y))


def draw(seed, n, levels, signed, shapes=((), ())):
    rng = np.random.default_rng(seed)
    x, y = (rng.normal(size=(n, *shape)) for shape in shapes)
    x, y = np.round(x * levels) / levels, np.round((y + y**2) * levels) / levels
    x[0], y[0], x[1], y[1] = -1, 2, 1, 0
    weight = rng.uniform(0.5, 2, n) * rng.choice([1, 1, 1, 0, -0.3 if signed else 1], n)
    weight[:2] = 3
    return [torch.from_numpy(array) for array in (100 + 30 * x, y, weight)]


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(2, 300),
    levels=st.sampled_from([1, 5, 10**9]),
    signed=st.booleans(),
    shapes=st.sampled_from([((), ()), ((), ()), ((2,), ()), ((), (3,)), ((2,), (2,))]),
)
def test_value_and_gradients_match_the_dense_form(device, seed, n, levels, signed, shapes):
    inputs = [tensor.to(device) for tensor in draw(seed, n, levels, signed, shapes)]
    torch.testing.assert_close(
        value_and_gradients(distance_correlation_sq, *inputs),
        value_and_gradients(dense_dcorr_sq, *inputs),
        atol=1e-10,
        rtol=1e-9,
    )


def test_single_precision_over_repeated_calls(device):
    for seed in range(6):
        inputs = [t.float().to(device) for t in draw(seed, 600 + seed, 50, True)]
        ours = value_and_gradients(distance_correlation_sq, *inputs)
        exact = value_and_gradients(dense_dcorr_sq, *(t.double() for t in inputs))
        torch.testing.assert_close(ours, exact, atol=2e-6, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("shapes", [((), ()), ((2,), ())])
def test_unbiased_estimator_matches_u_centring(device, shapes):
    def u_centred(values):
        n = len(values)
        d = torch.linalg.vector_norm((values[:, None] - values).reshape(n, n, -1), dim=-1)
        centred = d - (d.sum(0) + d.sum(1, keepdim=True)) / (n - 2) + d.sum() / (n - 1) / (n - 2)
        return centred * (1 - torch.eye(n, device=device))

    def reference(x, y):
        a, b = u_centred(x), u_centred(y)
        return (a * b).sum() / ((a * a).sum() * (b * b).sum()).sqrt()

    x, y, _ = (t.to(device) for t in draw(3, 40, 5, False, shapes))
    torch.testing.assert_close(
        value_and_gradients(DisCoLoss(unbiased=True), x, y), value_and_gradients(reference, x, y)
    )
    assert distance_correlation_sq(x[:3], y[:3], unbiased=True) == 0


def test_unbiased_estimator_is_centred_on_zero_with_weights():
    samples = np.random.default_rng(0).exponential(size=(400, 3, 200))
    plain, unbiased = (
        np.mean([float(distance_correlation_sq(*s, unbiased=flag)) for s in samples])
        for flag in (False, True)
    )
    assert plain > 0.02
    assert abs(unbiased) < 0.1 * plain


def test_a_stack_of_scores_gives_each_its_own_value(device):
    x, _, weight = (t.to(device) for t in draw(0, 100, 5, True))
    stack = torch.rand(3, 100, 1, dtype=torch.float64, device=device, requires_grad=True)
    factors = torch.tensor([1.0, 0.0, 5.0], device=device)
    ours = dcorr_sq(x, stack, weight, False)
    dense = torch.stack([dense_dcorr_sq(x, y[:, 0], weight) for y in stack])
    torch.testing.assert_close(ours, dense)
    gradients = [torch.autograd.grad((v * factors).sum(), stack) for v in (ours, dense)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("x", "y", "weight", "expected"),
    [
        (MASS, SCORE, None, 0.3945),
        (MASS, SCORE, [2, 2, 2, 2], 0.3945),
        (MASS, SCORE, [3, 1, 1, 3], 0.6184),
        (MASS, SCORE, [3, -1, -1, 3], 1.7610),
        (MASS, [[s] for s in SCORE], [[1]] * 4, 0.3945),
        ([1, 2, 3] * 10_000, [10, 20, 5] * 10_000, None, 0.5809),
        ([1, 2, 3, 4, 5, 6], [1, 7, 5, 5, 6, 2], None, 0.3066099),
    ],
)
def test_known_values(device, x, y, weight, expected):
    x, y = torch.tensor(x, device=device), torch.tensor(y, device=device)
    assert float(distance_correlation_sq(x, y, weight)) == pytest.approx(expected, abs=5e-5)
    assert float(DisCoLoss()(y, x, weight)) == pytest.approx(expected, abs=5e-5)


def test_the_authors_call():
    assert float(distance_corr(MASS, SCORE, [1] * 4)) == pytest.approx(0.3945, abs=5e-5)
    assert float(distance_corr(MASS, SCORE, [1] * 4, power=2)) == pytest.approx(0.1556, abs=1e-4)
    score = torch.full((4,), 0.5, requires_grad=True)
    distance_corr(score, MASS, [1] * 4, power=0.5).backward()
    assert score.grad.tolist() == [0] * 4


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    ("score", "options"),
    [
        (SCORE, {"mask": [False] * 4}),
        (SCORE, {"mask": [False, True, False, False]}),
        ([0.3] * 4, {"weight": [0.1, 0.7, 0.2, 1.3]}),
        ([1e-44, 0, 3e-44, 0], {}),
        (SCORE, {"weight": [1, -1, 1, -1]}),
        (SCORE, {"weight": [0.1, 0.2, -0.3, 0]}),
        (SCORE, {"weight": [1, -3, 1, -1]}),
        ([], {}),
        ([0.2], {}),
    ],
)
def test_degenerate_batches_give_zero_with_the_graph_intact(device, columns, score, options):
    score = torch.tensor(score, device=device, requires_grad=True)
    mass = torch.tensor(MASS[: len(score)], device=device)[:, None].expand(-1, columns)
    loss = DisCoLoss()(score, mass, **options)
    loss.backward()
    assert loss == 0
    assert score.grad.tolist() == [0] * len(score)


def test_masked_rows_may_hold_anything(device):
    score = torch.tensor([*SCORE, np.nan], device=device, requires_grad=True)
    loss = DisCoLoss()(score, [*MASS, np.inf], [1, 1, 1, 1, np.nan], [True] * 4 + [False])
    loss.backward()
    assert loss.item() == pytest.approx(0.3945, abs=5e-5)
    assert score.grad.isfinite().all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_non_finite_score_is_not_hidden(device, bad):
    assert DisCoLoss()(torch.tensor([0.1, bad, 0.4, 0.6], device=device), MASS).isnan()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_and_autocast(device, dtype):
    mass = torch.tensor([50, 80, 120, 1000], dtype=dtype, device=device)
    score = torch.tensor(SCORE, dtype=dtype, device=device, requires_grad=True)
    with torch.autocast(device, dtype):
        loss = DisCoLoss()(score, mass)
    loss.backward()
    assert loss.item() == pytest.approx(0.2885, abs=3e-3)
    assert score.grad.abs().sum() > 0


def test_a_large_offset_costs_no_precision():
    assert float(distance_correlation_sq(np.add(MASS, 1e15), np.add(SCORE, 1e6))) == pytest.approx(
        float(distance_correlation_sq(MASS, SCORE)), abs=1e-8
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SCORE, MASS[:3]), r"score has shape \(4,\) and protected has shape \(3,\)"),
        ((SCORE, MASS, [1, 2]), r"weight has shape \(2,\) and score has shape \(4,\)"),
        ((SCORE, MASS, None, [0, 1, 2, 3]), "mask must be boolean"),
        ((SCORE, MASS, torch.ones(4, requires_grad=True)), "detach"),
        ((SCORE, list("abcd")), "expected numbers"),
        ((torch.ones(MAX_PAIRWISE_ROWS + 1, 2), torch.ones(MAX_PAIRWISE_ROWS + 1)), "at most"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        DisCoLoss()(*arguments)


def test_a_second_derivative_is_refused_rather_than_wrong():
    score = torch.tensor(SCORE, requires_grad=True)
    with pytest.raises(NotImplementedError):
        torch.autograd.grad(DisCoLoss()(score, MASS), score, create_graph=True)


def test_a_batch_far_too_large_for_a_matrix(device):
    x, y = (torch.tensor(v, device=device).repeat(100_000) for v in (MASS, SCORE))
    assert float(distance_correlation_sq(x, y)) == pytest.approx(0.3945, abs=5e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torch_compile_needs_no_graph_break(device):
    def penalty(mass, logit, weight):
        return DisCoLoss()(logit.sigmoid(), mass, weight, mass > 70)

    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(penalty, fullgraph=True, backend=backend)
    for n in (50, 70):
        inputs = [t.to(device) for t in draw(n, n, 5, True)]
        torch.testing.assert_close(
            value_and_gradients(compiled, *inputs), value_and_gradients(penalty, *inputs)
        )


def test_importing_the_package_loads_no_torch():
    code = "import sys, disco_fever; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
