"""Each learner against something independent of it."""

import re
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import approx_fprime, least_squares
from scipy.spatial.distance import pdist
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

from meltemi_models.learners.anfis import Anfis
from meltemi_models.learners.committee import Committee
from meltemi_models.learners.elman import Elman, Recurrence
from meltemi_models.learners.hopfield import HopfieldMemory
from meltemi_models.learners.network import Network
from meltemi_models.learners.perceptron import Perceptron
from meltemi_models.learners.read_out import RadialBasis, RandomWeights
from meltemi_models.learners.searches import decoded, encoded, genetic_search, swarm_search
from meltemi_models.learners.som import HierarchicalSom, Map
from meltemi_models.learners.support_vectors import SupportVectors
from meltemi_models.learners.trainers import TRAINERS, Task, levenberg_marquardt

EPOCHS = {"levenberg-marquardt": 6, "bayesian": 6}
SMALL = [
    *(Network((3,), trainer=name, epochs=EPOCHS.get(name, 30)) for name in TRAINERS),
    Elman(4, epochs=30),
    RadialBasis(30),
    RandomWeights(30),
    RandomWeights(30, window=150),
    HierarchicalSom(7, 2),
    Anfis(2, epochs=2),
    Committee(Network((2,), epochs=4), runs=2),
    SupportVectors(max_rows=150),
]
SHAPES = [Perceptron((3, 4, 2)), Perceptron((3, 4, 3, 2), "sigmoid"), Perceptron((3, 2, 2, 2))]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def hill(random, count, noise=0.05):
    inputs = random.uniform(-2, 2, (count, 2))
    return inputs, np.sin(inputs[:, 0]) + 0.5 * inputs[:, 1] ** 2 + noise * random.standard_normal(count)


def last(rounds, count):
    return list(islice(rounds, count))[-1]


@pytest.mark.parametrize("learner", SMALL, ids=lambda learner: re.sub(r"\s+", "", repr(learner)))
def test_every_learner_is_a_scikit_learn_regressor(learner):
    results = check_estimator(learner, on_skip=None, on_fail=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


@pytest.mark.parametrize(
    "learner",
    [
        *(Network(trainer=name) for name in TRAINERS),
        Network((6, 5), activation="sigmoid"),
        *(Elman(), RadialBasis(), RandomWeights(), HierarchicalSom(steps=1), Anfis(), Committee(), SupportVectors()),
    ],
    ids=repr,
)
def test_every_learner_follows_a_curve_that_a_line_cannot(learner, random):
    taught, tested = hill(random, 400), hill(random, 200)
    assert LinearRegression().fit(*taught).score(*tested) < 0.65
    assert learner.set_params(random_state=0).fit(*taught).score(*tested) > 0.9


@pytest.mark.parametrize("shape", [*SHAPES, Recurrence(Perceptron((5, 4, 2)), steps=3)], ids=repr)
def test_gradients_match_finite_differences(shape, random):
    task = Task(shape, random.normal(size=(9, 3)), random.normal(size=(9, 2)), penalty=0.3)
    weights = 3 * shape.start(random)
    np.testing.assert_allclose(task.gradient(weights), approx_fprime(weights, task.loss), atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES, ids=repr)
def test_jacobians_match_finite_differences(shape, random):
    inputs, weights = random.normal(size=(9, 3)), 3 * shape.start(random)
    numeric = approx_fprime(weights, lambda each: shape.outputs(each, inputs).T.ravel())
    np.testing.assert_allclose(shape.jacobian(weights, inputs).reshape(len(weights), -1), numeric.T, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES, ids=repr)
def test_a_population_is_scored_at_once_as_its_members_are_singly(shape, random):
    task = Task(shape, random.normal(size=(9, 3)), random.normal(size=(9, 2)), penalty=0.3)
    population = np.array([shape.start(random) for _ in range(5)])
    np.testing.assert_allclose(task.loss(population), [task.loss(member) for member in population], rtol=1e-5)


def test_levenberg_marquardt_reaches_the_minimum_that_scipy_does(random):
    inputs = np.linspace(-3, 3, 60)[:, None]
    targets = np.tanh(2 * inputs - 1) - 0.5 * np.tanh(inputs + 1) + 0.05 * random.normal(size=(60, 1))
    shape = Perceptron((1, 2, 1))
    task = Task(shape, inputs, targets, penalty=0.01)

    def residuals(weights):
        return np.append(shape.outputs(weights, inputs) - targets, 0.1 * weights)

    theirs = min(least_squares(residuals, shape.start(random), method="lm").cost for _ in range(5))
    ours = min(task.loss(last(levenberg_marquardt(task, random), 300)) for _ in range(5))
    assert ours * len(inputs) == pytest.approx(theirs, rel=1e-6)


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_bayesian_regularisation_recovers_the_noise_and_leaves_spare_weights_unused(noise, random):
    network = Network((20,), trainer="bayesian", random_state=0).fit(*hill(random, 600, noise))
    assert network.noise_ == pytest.approx(noise, rel=0.1)
    assert 8 < network.effective_parameters_ < 0.7 * len(network.weights_)


def test_early_stopping_keeps_a_large_network_from_learning_noise(random):
    taught, tested = hill(random, 80, noise=0.6), hill(random, 300, noise=0)
    stopped, unstopped = (Network((20,), held_back=share, penalty=0, random_state=0) for share in (0.25, 0))
    assert stopped.fit(*taught).score(*tested) > max(unstopped.fit(*taught).score(*tested), 0.6)


def rastrigin(places):
    """Many local minima, and the least, 0, where every coordinate is 1."""
    return (10 + (places - 1) ** 2 - 10 * np.cos(2 * np.pi * (places - 1))).sum(axis=-1)


def test_the_genetic_search_finds_a_known_optimum_among_many_local_ones(random):
    def places(chromosomes):
        return decoded(chromosomes.reshape(-1, 3, 12), 5)

    best = last(genetic_search(lambda each: rastrigin(places(each)), random.random((80, 36)) < 0.5, random), 300)
    np.testing.assert_allclose(places(best), 1, atol=0.01)


def test_genes_decode_to_the_numbers_they_were_made_from(random):
    values = random.uniform(-3, 3, 50)
    np.testing.assert_allclose(decoded(encoded(values, 3, 10), 3), values, atol=3 / 1023)


def test_the_swarm_finds_a_known_optimum_among_many_local_ones(random):
    np.testing.assert_allclose(last(swarm_search(rastrigin, random.uniform(-5, 5, (60, 3)), random), 300), 1, atol=1e-4)


def test_the_genetic_search_drops_useless_inputs_and_units(random):
    inputs = random.normal(size=(300, 5))
    target = np.tanh(inputs[:, 1] - inputs[:, 3]) + 0.2 * random.normal(size=300)
    network = Network((6,), trainer="genetic", choose_structure=True, random_state=0).fit(inputs, target)
    found = network.details(list("abcde"))
    assert found["chosen_inputs"] == ["b", "d"]
    assert found["chosen_hidden"][0] < 6


@pytest.mark.parametrize("learner", [Elman(steps=3), HierarchicalSom(steps=3, memory=0.7)], ids=repr)
def test_a_learner_with_a_memory_recalls_the_first_step(learner, random):
    sequences = random.normal(size=(600, 3))
    learner.set_params(random_state=0).fit(sequences[:400], sequences[:400, 0])
    assert learner.score(sequences[400:], sequences[400:, 0]) > 0.8


def test_neighbours_on_a_map_have_like_prototypes(random):
    prototypes = Map.of(random.random((1000, 2)), 6, random).prototypes
    assert np.corrcoef(pdist(prototypes), pdist(np.indices((6, 6)).reshape(2, -1).T))[0, 1] > 0.9


def test_a_moving_window_forgets_what_has_left_it(random):
    inputs, target = hill(random, 600)
    learner = RandomWeights(window=200, random_state=0).fit(inputs[:300], target[:300])
    assert learner.slide(inputs[300:500], -target[300:500]).score(inputs[500:], -target[500:]) > 0.9


def test_the_gradient_of_fuzzy_memberships_matches_finite_differences(random):
    inputs, targets = random.normal(size=(60, 2)), random.normal(size=(60, 2))
    anfis = Anfis(3, epochs=2, random_state=0).fit(inputs, targets)
    premises, analytic = anfis.premises_, anfis._premise_gradient(inputs, targets)

    def loss(flat):
        anfis.premises_ = flat.reshape(premises.shape)
        return np.square(anfis._answer(inputs) - targets).sum() / 2

    np.testing.assert_allclose(analytic.ravel(), approx_fprime(premises.ravel(), loss), atol=1e-4)


def test_printed_rules_give_the_answers_that_anfis_does(random):
    inputs, target = hill(random, 300)
    anfis = Anfis(3, random_state=0).fit(10 * inputs + 5, 100 * target)
    point, strengths, proposals = np.array([8.0, -3.0]), [], []
    for rule in anfis.describe(["a", "b"]):
        numbers = np.array(re.findall(r"-?[\d.]+(?:e[-+]\d+)?", rule.replace("- ", "-")), float)
        strengths.append(np.exp(-0.5 * np.sum(((point - numbers[[0, 2]]) / numbers[[1, 3]]) ** 2)))
        proposals.append(numbers[4] + numbers[5:] @ point)
    assert np.average(proposals, weights=strengths) == pytest.approx(anfis.predict([point])[0], rel=0.01)


updates = pytest.mark.parametrize("update", ["ordered", "random", "annealed"])


@updates
@pytest.mark.parametrize(("code", "levels"), [("plain", 8), ("thermometer", 2)])
def test_hopfield_completes_records_that_lost_a_third_of_their_fields(update, code, levels, random):
    records = random.integers(levels, size=(4, 90)).astype(float)
    memory = HopfieldMemory(levels, code, update).fit(records)
    for record in records:
        np.testing.assert_array_equal(memory.complete(np.where(random.random(90) < 1 / 3, np.nan, record)), record)


@pytest.mark.parametrize("update", ["ordered", "random"])
def test_hopfield_mends_flipped_neurons_with_energy_that_never_rises(update, random):
    records = random.integers(2, size=(6, 120)).astype(float)
    memory = HopfieldMemory(2, update=update).fit(records)
    patterns = memory.encode(records)
    states = np.vstack([patterns * random.choice([1, -1], (6, 120), p=[0.8, 0.2]), random.choice([1, -1], (20, 120))])
    path = [states, *memory.sweeps(states, np.arange(120), random)]
    assert len(path) > 3
    assert (np.diff(memory.energy(np.array(path)), axis=0) <= 1e-9).all()
    np.testing.assert_array_equal(path[-1][:6], patterns)


def test_hopfield_shows_which_fields_go_together(random):
    first, unrelated = random.integers(5, size=(2, 300))
    strengths = HopfieldMemory(5).fit(np.column_stack([first, first, 4 - first, unrelated])).associations()[0]
    assert strengths[1] > 0.3
    assert strengths[2] < -0.3
    assert abs(strengths[3]) < 0.1
