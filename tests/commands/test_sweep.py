import os
import signal
import socket
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import optuna
import psutil
import pytest
import yaml
from support import (
    TINY_NETWORK,
    TINY_PHANTOM,
    Background,
    are_equal,
    disc_folder,
    read_config,
    read_csv,
    weights,
)

from thyroid_dl.config.composition import compose
from thyroid_dl.config.instantiation import build_model, model_labels, without_starting_weights
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.core.labels import Labels
from thyroid_dl.experiments.space import Space, read_space, shipped_spaces
from thyroid_dl.experiments.storage import open_storage
from thyroid_dl.experiments.study import Study
from thyroid_dl.experiments.sweep_plan import SweepPlan
from thyroid_dl.training.parts import build_part

NETWORK = (*TINY_PHANTOM, *(key for key in TINY_NETWORK if "learning_rate" not in key))


def space(text, name="space.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return f"sweep={name}"


def finished_runs(folder):
    return len(list(Path(folder).glob("trials/*/metrics.json")))


def assert_has_finished(folder, count):
    rows = read_csv(f"{folder}/trials.csv")
    assert [row["trial"] for row in rows] == [str(number) for number in range(count)]
    assert {row["state"] for row in rows} <= {"complete", "pruned"}
    assert len({row["model.learning_rate"] for row in rows}) == count
    return rows


@pytest.mark.parametrize("workers", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_a_sweep_killed_halfway_resumes_to_exactly_its_trials(cli, workers):
    keys = (*NETWORK, "trainer.max_epochs=2", "trainer.check_val_every_n_epoch=1", f"workers={workers}")
    sweep = Background("sweep", "sweep=unet2d", "trials=12", *keys, "output=a%b?c")
    sweep.wait_until(Path("a%b?c/trials/006/checkpoints/last.ckpt").exists).kill()
    assert 5 <= finished_runs("a%b?c") < 12
    Path("a%b?c").rename("out")
    cli("sweep", "resume=out", f"workers={workers}").succeeds()
    rows = assert_has_finished("out", 12)
    assert finished_runs("out") == 12
    with closing(sqlite3.connect("out/study.db")) as study:
        assert study.execute("select count(*) from trials").fetchone() == (12,)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(
        f"<h2>{title}</h2>\n<img" in page for title in ("History", "Importances", "Parallel coordinates")
    )

    best = max((row for row in rows if row["state"] == "complete"), key=lambda row: float(row["val_dice"]))
    cli("train", "config=out/best.yaml", "output=again").succeeds()
    assert are_equal(weights(f"out/{best['run']}"), weights("again"))


@pytest.mark.slow
def test_a_trial_that_lags_is_pruned_and_more_trials_can_be_asked_for_later(cli):
    data = "data=folder", f"data.root={disc_folder('set', [f'P{n}/1' for n in range(12)])}"
    keys = (*data, *NETWORK[3:], "trainer.max_epochs=6", "trainer.check_val_every_n_epoch=3")
    cli(
        "sweep",
        space("model.learning_rate: {low: 1e-9, high: 0.03, log: true}"),
        "trials=3",
        *keys,
        "output=out",
    ).succeeds()
    study = optuna.load_study(study_name="space", storage="sqlite:///out/study.db")
    study.enqueue_trial({"model.learning_rate": 1e-9})
    with closing(sqlite3.connect("out/study.db")) as database, database:  # As if the first three learnt well.
        database.execute("update trial_intermediate_values set intermediate_value = 0.99")
    cli("sweep", "resume=out", "trials=4").succeeds()
    assert read_csv("out/trials.csv")[3]["state"] == "pruned"
    assert len(read_csv("out/trials/003/history.csv")) == 3

    cli("sweep", "resume=out", "loss.dice_weight=2").fails("loss.dice_weight was 1.0")
    cli("sweep", "resume=out", space("model.learning_rate: [1, 2]")).fails("another space")
    disc_folder("set", ["P0/2"], first_seed=40)
    cli("sweep", "resume=out").fails("P0/2 is new")


def test_failed_trials_are_recorded_and_the_sweep_goes_on(cli):
    lines = "model.view.size: [32, 33]\nmodel:\n  learning_rate: {choices: [0.01, 1e30]}\n"
    keys = (*(key for key in NETWORK if "view.size" not in key), "trainer.max_epochs=2")
    cli("sweep", space(lines), "trials=6", "seed=1", *keys, "output=out").succeeds()
    rows = read_csv("out/trials.csv")
    for row in rows:
        cause = "is 33" if row["model.view.size"] == "33" else "NaN" * (float(row["model.learning_rate"]) > 1)
        assert cause in row["error"] and row["state"] == ("failed" if cause else "complete")
    assert len({row["error"][:12] for row in rows}) == 3
    cli("sweep", space("model.view.size: [33, 35]"), "trials=2", *keys, "output=bad").fails(
        "Every trial failed"
    )
    assert len(read_csv("bad/trials.csv")) == 2 and not Path("bad/best.yaml").exists()


@pytest.mark.slow
def test_a_trial_that_the_system_kills_is_recorded_and_the_sweep_goes_on(cli):
    sweep = Background("sweep", "trials=2", *NETWORK, "trainer.max_epochs=3", "output=out")
    sweep.wait_until(Path("out/trials/000/run.json").exists)
    log = str(Path("out/trials/000.log").absolute())
    for process in psutil.Process(sweep.pid).children(recursive=True):
        if log in [file.path for file in process.open_files()]:
            os.kill(process.pid, signal.SIGKILL)
    sweep.outcome().succeeds()
    killed, second = read_csv("out/trials.csv")
    assert "memory" in killed["error"] and (killed["state"], second["state"]) == ("failed", "complete")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("model.learning_rat: [1, 2]", "Did you mean model.learning_rate"),
        ("model.learning_rate: [1, 2]\ntrainer.max_epoch: 3", "trainer.max_epochs"),
        ("model.learning_rate: {low: 1, hihg: 2}", "hihg"),
        ("model.learning_rate: {low: 2, high: 1}", "low <= high"),
        ("model.learning_rate: {low: 0.0, high: 1, log: true}", "low > 0"),
        ("model.learning_rate: []", "choices"),
        ("model.learning_rate: [1]\nmodel.learning_rate: [2]", "duplicate key"),
        ("model.learning_rate: [1, 2", "not valid YAML"),
        ("model.training.max_epochs: [1, 2]", "trainer.max_epochs"),
        ("data.split_seed: [1, 2]", "could not be compared"),
        ("model.network._target_: [os.system]", "a sweep for each"),
        ("model.learning_rate: [0.1, fast]", "a number"),
        ("loss: [dice_ce, focl]", "Did you mean focal"),
        ("loss: [dice_ce, focal]\nloss.dice_weight: [1, 2]", "takes no loss.dice_weight"),
        ("model.network.pretrained: [true, false]\nmodel.encoder_rate_share: [0.1, 1]", "no effect"),
        ("", "varies nothing"),
    ],
)
def test_a_slip_in_a_space_fails_before_any_trial(cli, text, advice):
    cli("sweep", space(text), "output=out").fails("space.yaml", advice)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        (["trainer.compile=inducter"], "Did you mean inductor"),
        (["trainer.strategy=fsdp", "storage=study.db"], "DDP"),
        (["launcher=slurm", "storage=out/study.db"], "sbatch"),
    ],
)
def test_a_sweep_that_is_refused_before_any_trial_leaves_no_study(cli, monkeypatch, keys, advice):
    monkeypatch.setenv("PATH", "nowhere")
    cli("sweep", *NETWORK, *keys, "output=out").fails(advice)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", shipped_spaces())
def test_both_ends_of_a_shipped_space_build(name):
    typed = Overrides.parse([f"sweep={name}", "experiment=cpu"])
    plan = SweepPlan.new(compose("sweep", typed.keep(lambda key: key == "sweep")), typed)
    assert plan.base["model"]["name"] == name
    assert plan.space.varied.keys() == read_space(shipped_spaces()[name]).varied.keys()
    for index, end in ((0, "low"), (-1, "high")):
        values = {
            key: spec[index if isinstance(spec, list) else end] for key, spec in plan.space.varied.items()
        }
        config = plan.config_with(values)
        for part in ("augment", "loss"):
            build_part(config, {}, part)
        build_model(
            without_starting_weights(config["model"]), model_labels(config["model"], Labels({"thyroid": 1}))
        )


@pytest.mark.slow
def test_a_baseline_is_swept_in_a_journal_and_a_key_of_the_command_stays_put(cli):
    keys = (
        "model=acwe",
        *TINY_PHANTOM,
        "+model.parameters.median_size=5",
        "trials=2",
        "storage=shared/study.log",
    )
    cli("sweep", *keys, "output=out").succeeds()
    best = yaml.safe_load(Path("out/best.yaml").read_text())["model"]["parameters"]
    assert best["median_size"] == 5
    assert str(best["iterations"]) in [
        row["model.parameters.iterations"] for row in read_csv("out/trials.csv")
    ]
    cli("sweep", *keys, "trials=3", "output=second").succeeds()
    assert (finished_runs("second"), len(read_csv("second/trials.csv"))) == (1, 3)
    cli("sweep", *keys, "seed=4", "output=third").fails("another sweep's", "seed was 0")
    assert not Path("third").exists()


def test_two_workers_share_a_study_through_postgresql_and_no_password_is_saved(cli, postgres):
    keys = (*NETWORK, "trainer.max_epochs=2", "trials=4", f"storage={postgres}")
    workers = [Background("sweep", *keys, f"output=worker{number}") for number in (1, 2)]
    printed = "".join(outcome.out + outcome.err for outcome in (one.outcome().succeeds() for one in workers))
    assert finished_runs("worker1") + finished_runs("worker2") == 4
    assert min(finished_runs("worker1"), finished_runs("worker2")) >= 1
    printed += cli("sweep", "resume=worker1").fails("password").err
    printed += cli("sweep", "resume=worker1", f"storage={postgres}").succeeds().out
    assert_has_finished("worker1", 4)
    stored = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert "s3cret" not in printed and b"s3cret" not in stored
    assert read_config("worker1")["storage"].startswith("postgresql+psycopg://sweeper@127.0.0.1")
    cli("sweep", *keys, "launcher=slurm").fails("PGPASSWORD")


def test_parts_are_swept_the_best_weights_are_kept_and_best_yaml_keeps_the_splits(cli):
    data = "data=folder", f"data.root={disc_folder('set', [f'P{n}/1' for n in range(10)])}"
    lines = "loss: [dice_ce, cross_entropy]\noptimizer.eps: {low: 1e-8, high: 1e-6}\ndata.batch_size: [2]"
    keys = (*data, *NETWORK[3:], "trainer.max_epochs=1", "trials=3", "output=out")
    cli("sweep", space(lines), *keys).succeeds()
    rows = read_csv("out/trials.csv")
    assert {row["loss"] for row in rows} == {"dice_ce", "cross_entropy"}
    for row in rows:
        config = read_config(f"out/{row['run']}")
        assert ("dice_weight" in config["loss"]) == (row["loss"] == "dice_ce")
        assert config["optimizer"]["eps"] == pytest.approx(float(row["optimizer.eps"]))
    best = Path("out", max(rows, key=lambda row: float(row["val_dice"]))["run"])
    assert list(Path("out").rglob("*.ckpt")) == [best / "checkpoints/best.ckpt"]
    cli("train", "config=out/best.yaml", "output=same").succeeds()
    assert are_equal(weights("same"), weights(best))

    disc_folder("set", [f"A{n}/1" for n in range(6)], first_seed=70)
    cli("train", "config=out/best.yaml", "output=grown").succeeds()
    assert all(row in read_csv("grown/splits.csv") for row in read_csv(best / "splits.csv"))


def test_a_best_yaml_of_no_listed_trial_is_removed(cli):
    cli("sweep", space("model.view.size: [33]"), "trials=1", *NETWORK[:4], "output=out").fails("Every trial")
    Path("out/best.yaml").write_text("stale")
    cli("sweep", "resume=out").fails("Every trial")
    assert not Path("out/best.yaml").exists()


def test_a_shipped_space_leaves_out_what_the_chosen_parts_lack(cli):
    shown = cli("sweep", "sweep=unet2d", "loss=focal", "augment=none", "--cfg", "job").succeeds()
    assert list(yaml.safe_load(shown.out)["space"]) == ["model.learning_rate", "optimizer.weight_decay"]
    assert "does not vary loss.dice_weight" in shown.err


def test_hosts_whose_locks_are_only_local_take_different_trials(tmp_path, monkeypatch):
    def worker(host):
        """Of one sweep's folder, with locks that no other host sees."""
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        storage, seeds = open_storage(str(tmp_path / "study.journal")), Space("s", {"seed": [0, 1]}, {})
        plan = SweepPlan(compose("train", Overrides()), seeds, 3, False, "", "s", "the folder", {})
        study = Study(storage, plan, tmp_path / host)
        study.join("here")
        return study

    assert [worker(host).claim().number for host in "abc"] == [0, 1, 2]
    assert worker("d").claim() is None and worker("d").silent_since(time.time()) == [0, 1, 2]
    worker("b").beat(is_leaving=True)
    assert worker("d").claim().number == 1

    later = time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    first, won = worker("e"), []
    read = first.storage.get_trial

    def read_as_a_rival_bids(trial_id):
        trial = read(trial_id)
        if not won:
            won.append(worker("f").claim().number)
            monkeypatch.setattr(socket, "gethostname", lambda: "e")
        return trial

    monkeypatch.setattr(first.storage, "get_trial", read_as_a_rival_bids)
    assert (first.claim().number, won) == (0, [1])
