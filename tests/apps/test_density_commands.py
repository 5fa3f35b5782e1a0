"""`snr`, `sweep` and `parse`, the shipped density models, and files of numbers and sentences."""

import json

import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_refused, run, small, train
from scipy import stats

from objectwise.apps import iwae, rws
from objectwise.apps.commands.gaussian_gradients import GaussianProblem, drawn_data
from objectwise.data.errors import UserError
from objectwise.data.generators.grammar import ASTRONOMERS
from objectwise.data.readers import text
from objectwise.exported import saved_model
from objectwise.runner.training.stepper import Stepper, StepResult

SENTENCE = "astronomers saw stars with telescopes"
PARSES = {
    "(S (NP astronomers) (VP (V saw) (NP (NP stars) (PP (P with) (NP telescopes)))))",
    "(S (NP astronomers) (VP (VP (V saw) (NP stars)) (PP (P with) (NP telescopes))))",
}


def results(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


@pytest.mark.slow
def test_snr_falls_with_k_and_rises_with_m(tmp_path):
    slopes = run(iwae.APP, "snr", f"--output={tmp_path}", "--particles=3,30", "--estimates=30").json["slopes"]
    assert slopes["iwae/inference"] == pytest.approx(-0.5, abs=0.1)
    assert slopes["vae/inference"] == pytest.approx(0.5, abs=0.1)
    assert (tmp_path / "snr.png").read_bytes().startswith(b"\x89PNG")
    assert_refused(run(iwae.APP, "snr", f"--output={tmp_path}", "--particles=3"), "two --particles")


@pytest.mark.slow
@pytest.mark.parametrize("high_variance", [False, True])
def test_the_vaes_rmse_equals_its_closed_form(high_variance, tmp_path):
    flags = (f"--output={tmp_path}", "--particles=1,10", "--estimates=20", *["--high_variance"] * high_variance)
    found, problem = run(iwae.APP, "snr", *flags).json["rmse"], GaussianProblem(0, high_variance)
    data, mean, network = (x.numpy() for x in (problem.data, problem.mean, problem.network))
    assert (mean - data.mean(0)).std() == pytest.approx(0.5 if high_variance else 0.01, rel=0.5)
    # The VAE's gradient is the mean of z - μ, and x ~ N(μ, 2I).
    bias = (data @ network[:-1] + network[-1]).mean(0) - mean - (data.mean(0) - mean) / 2
    variance = 20 * (1 if high_variance else 2 / 3) / 1024 / np.array([1, 10])
    np.testing.assert_allclose(found["vae"], np.sqrt(bias @ bias + variance), rtol=0.1)
    assert found["iwae"][1] < found["iwae"][0]


@pytest.mark.slow
def test_converge_reaches_the_best_elbo(tmp_path):
    flags = (f"--output={tmp_path}", "--particles=2", "--seeds=1", "--points=64", "--steps=1500")
    _, vae = run(iwae.APP, "converge", *flags).json["results"]
    data = drawn_data(np.random.default_rng(0), 64)
    evidence = stats.norm.logpdf(data, data.mean(0), np.sqrt(2)).sum(1).mean()
    gap = 20 * (4 / 3 - 1 - np.log(4 / 3)) / 2  # KL(q ‖ posterior), whose variances are 2/3 and 1/2.
    assert vae["bound"] == pytest.approx(evidence - gap, abs=0.7)
    assert max(vae["model_distance"], vae["inference_distance"]) < 1  # They start near 10 and 40.
    assert (tmp_path / "converge.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_evaluate_gives_the_likelihoods_standard_error(tmp_path):
    (path := tmp_path / "values.txt").write_text("3\n52\n100\n170\n230\n")
    scores = run(rws.APP, "evaluate", "--model=rws_gmm", f"--data={path}").json
    exact = saved_model.read(saved_model.locate("rws_gmm")).rebuild()(np.loadtxt(path, "float32")[:, None])[
        "log_likelihood"
    ]
    assert scores["log_likelihood_standard_error"] == pytest.approx(np.std(exact, ddof=1) / np.sqrt(5), rel=0.02)
    path.write_text("3\n")
    assert "log_likelihood_standard_error" not in run(rws.APP, "evaluate", "--model=rws_gmm", f"--data={path}").json


@pytest.mark.slow
def test_a_sweep_resumes_to_the_same_results(tmp_path, monkeypatch):
    shrunk = [flag for flag in small(rws.APP, "gmm", validate_every=4) if ".particles" not in flag]
    command = ("sweep", f"--output={tmp_path}", "--estimators=ww", "--particles=3", "--seeds=3", *shrunk)
    (row,) = run(rws.APP, *command).json["results"]
    runs = {path: json.loads(path.read_text()) for path in sorted((tmp_path / "runs").iterdir())}
    distances = sorted(found["scores"]["posterior_distance"] for found in runs.values())
    assert len(set(distances)) == 3
    quartiles = {"lower": np.mean(distances[:2]), "median": distances[1], "upper": np.mean(distances[1:])}
    assert row["posterior_distance"] == pytest.approx(quartiles)
    assert [point["step"] for point in runs[max(runs)]["curve"]] == [4, 6]
    assert "data:image/png" in (tmp_path / "report.html").read_text()

    # The last run then comes first, so it shows whether one run leaves anything behind for the next.
    max(runs).unlink()
    calls, original = [], Stepper.steps
    monkeypatch.setattr(Stepper, "steps", lambda *arguments: calls.append(arguments[3]) or original(*arguments))
    assert run(rws.APP, *command).json["results"] == [row]
    assert sum(calls) == 6

    monkeypatch.setattr(Stepper, "steps", lambda *arguments: (1, StepResult({}, False, False, False)))
    assert run(rws.APP, *command, "--seeds=4").json["results"] == [row | {"seeds": 4, "diverged": 1}]
    assert_refused(run(rws.APP, *command, "--steps=7"), tmp_path, "steps was 6, now 7")
    assert_refused(run(rws.APP, *command, "--estimators=ww,vimco", "--particles=1"), "at least 2 particles")
    assert_refused(run(rws.APP, *command, "--config.particles=2"), "--particles")


def test_many_steps_equal_single_ones():
    config, weights = rws.APP.presets["gmm"], []
    batches = {"value": 100 * tf.random.stateless_uniform((3, 1, 4, 1), (0, 0))}
    noise = {"particles": tf.random.stateless_uniform((3, 1, 4, 20), (0, 1))}
    block = {"batch": batches, "noise": noise, "weight": tf.fill((3, 1, 4), 0.25)}
    for at_once in (True, False):
        model = config.make_model()
        model.build((None, 1))
        model.set_weights(weights[0] if weights else model.get_weights())
        weights.append(model.get_weights())
        stepper = Stepper(model, config, tf.distribute.get_strategy())
        if at_once:
            stepper.steps(block, start=0, count=2, step=0)
        for step in () if at_once else range(2):
            stepper.step(tf.nest.map_structure(lambda x, step=step: x[step], block), step)
        weights.append(model.get_weights())
    for many, single in zip(weights[1], weights[3], strict=True):
        np.testing.assert_allclose(many, single, atol=1e-4)


def test_parse_prints_both_parses_and_names_an_unknown_word():
    _, *lines = run(rws.APP, "parse", "--sentence=Astronomers saw stars, with telescopes.").stdout.splitlines()
    rows = [line.split(maxsplit=2) for line in lines]
    assert {row[2] for row in rows} == PARSES
    assert sum(float(row[0]) for row in rows) == pytest.approx(1, abs=2e-3)
    assert_refused(run(rws.APP, "parse", "--sentence=astronomers saw starz"), "'starz'", "Did you mean stars")
    assert_refused(run(rws.APP, "parse", f"--sentence={SENTENCE}", "--model=rws_gmm"), "cannot parse")
    assert_refused(run(rws.APP, "parse", f"--sentence={'stars ' * 26}"), "26 words", "--config.max_words")
    forbidden = run(rws.APP, "parse", "--sentence=with with")
    assert (forbidden.code, forbidden.stdout, "The nearest is (S" in forbidden.stderr) == (1, "", True)


def test_predict_parses_the_good_lines_as_from_text_does(tmp_path):
    (tmp_path / "in.txt").write_text(f"{SENTENCE}\n\nstars saw moons\nEars saw stars!\n")
    result = run(rws.APP, "predict", "--model=rws_pcfg", f"--input={tmp_path / 'in.txt'}", f"--output={tmp_path}")
    assert_refused(result, "in.txt, line 3", "'moons'")
    first, last = results(tmp_path)
    assert (first["parse"] in PARSES, first["distance"], last["name"]) == (True, 0, "in.txt, line 4")
    from_text = tf.saved_model.load(str(saved_model.locate("rws_pcfg"))).signatures["from_text"]
    served = from_text(text=[SENTENCE, "Ears saw stars!"])["tree"].numpy()
    assert list(map(ASTRONOMERS.bracketed, served)) == [first["parse"], "(S (NP ears) (VP (V saw) (NP stars)))"]
    for sentence, cause in (("stars saw moons", r"unknown words.*moons"), ("", "1 to 25 words")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            from_text(text=[sentence])


def test_a_mixture_fits_the_users_numbers(tmp_path):
    np.savetxt(tmp_path / "in.csv", [-7, -5, *np.repeat([-7, -6, -5], [10, 0, 40])], header="height", comments="")
    flags = (f"--data={tmp_path / 'in.csv'}", "--config.num_clusters=3", "--config.learning_rate=0.2")
    assert train(rws.APP, tmp_path / "run", *flags, preset="gmm_general", steps=150, train_examples=0).code == 0
    assert (
        run(rws.APP, "predict", f"--model={tmp_path / 'run'}", f"--input={tmp_path}", f"--output={tmp_path}").code == 0
    )
    assert [(line["value"], line["cluster"]) for line in results(tmp_path)[:2]] == [(-7, 0), (-5, 2)]
    assert_refused(train(rws.APP, tmp_path / "other", "--config.dataset=mnist"), "Choose from: gaussian_mixture")


def test_the_iwae_export_encodes_decodes_samples_and_scores():
    serve = tf.saved_model.load(str(saved_model.locate("iwae_mnist"))).signatures
    samples = serve["sample"](seed=tf.constant([5, 6]))
    np.testing.assert_allclose(serve["sample"](seed=tf.constant([6]))["image"][0], samples["image"][1], atol=1e-4)
    np.testing.assert_allclose(serve["decode"](latent=samples["latent"])["image"], samples["image"], atol=1e-4)
    digits = tf.cast(255 * samples["image"], tf.uint8)
    redrawn = serve["decode"](latent=serve["encode"](image=digits)["latent"])["image"]
    assert np.abs(redrawn - samples["image"]).mean() < 0.05
    upright, inverted = (serve["score"](image=image)["log_likelihood"].numpy() for image in (digits, 255 - digits))
    assert inverted.max() < -500 < -200 < upright.min()


def test_evaluate_limits_the_users_images_by_default(tmp_path):
    np.savez(tmp_path / "in.npz", images=np.zeros((51, 28, 28), np.uint8))
    command = ("evaluate", "--model=iwae_mnist", f"--data={tmp_path / 'in.npz'}", "--config.test_particles=64")
    limited = run(iwae.APP, *command)
    assert (limited.json["examples"], "--examples=0" in limited.stderr) == (50, True)
    assert limited.json["log_likelihood"] == limited.json["iwae_64"] > limited.json["elbo"]
    assert run(iwae.APP, *command, "--examples=0").json["examples"] == 51


@pytest.mark.parametrize(
    "content",
    [
        b"1.5\n-2\n3e2",
        b"\xef\xbb\xbf1.5\r\n\r\n -2 \r\n300\r\n",
        b"H\xf6he\r1.5\r-2\r+300\r",
        b'sep=;\n"value";\n"1.5";\n;\n-2;\n300.0;\n',
        "# heights\n1.5\t\n−2\t\n300\t\n".encode("utf-16"),
    ],
)
def test_numbers_as_people_save_them(content, tmp_path):
    (tmp_path / "in.csv").write_bytes(content)
    assert [item.load()["value"].item() for item in text.numbers(tmp_path)()] == [1.5, -2, 300]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,5\n2", "line 1: '1,5' is not one number"),
        (b'1\n"1,500"', "line 2.*decimal point"),
        (b"1\n2 kg", "line 2"),
        (b"NaN\n1", "line 1"),
        (b"1\n1e30", "line 2"),
        (b"value\n", "holds no numbers"),
        (b"\x89PNG\0\0", "not a text file"),
    ],
)
def test_unclear_numbers_are_refused_with_their_line(content, cause, tmp_path):
    (tmp_path / "in.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        [item.load() for item in text.numbers(tmp_path / "in.csv")()]
