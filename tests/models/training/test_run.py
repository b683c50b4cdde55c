import pytest

from opgnode_models.errors import DataError
from opgnode_models.training.run import TrainingRun


def test_a_folder_is_never_mixed_with_another_run_or_other_files(tmp_path, left_molar):
    run = TrainingRun(tmp_path / "out", "cpu", print)
    with pytest.raises(KeyboardInterrupt), run.resumable([left_molar], None, 100):
        run.stage("whole", 100, 1).checkpoint.touch()
        raise KeyboardInterrupt
    with pytest.raises(DataError, match="other data or options"), run.resumable([left_molar], None, 200):
        pass
    with run.resumable([left_molar], None, 100):
        (run.draft / "card.json").touch()
    assert [path.name for path in run.out.iterdir()] == ["card.json"]
    with pytest.raises(DataError, match="not empty"), run.resumable([left_molar], None, 100):
        pass


def test_a_resumed_run_publishes_nothing_of_the_interrupted_attempt(tmp_path, left_molar):
    run = TrainingRun(tmp_path / "out", "cpu", print)
    with pytest.raises(KeyboardInterrupt), run.resumable([left_molar], None):
        (run.draft / "half-written.onnx").touch()
        (run.out / "bundle").mkdir()
        (run.out / "bundle" / "stale.json").touch()
        raise KeyboardInterrupt
    with run.resumable([left_molar], None):
        (run.draft / "bundle").mkdir()
        (run.draft / "bundle" / "fresh.json").touch()
    assert sorted(path.name for path in run.out.rglob("*")) == ["bundle", "fresh.json"]


@pytest.mark.parametrize("name", ["weights.safetensors", "checkpoint.pth"])
def test_a_run_is_not_resumed_from_other_starting_weights(tmp_path, left_molar, name):
    run = TrainingRun(tmp_path / "out", "cpu", print)
    (tmp_path / name).write_text("first")
    with pytest.raises(KeyboardInterrupt), run.resumable([left_molar], tmp_path):
        run.stage("expert", 100, 1).checkpoint.touch()
        raise KeyboardInterrupt
    (tmp_path / name).write_text("second")
    with pytest.raises(DataError, match="other data or options"), run.resumable([left_molar], tmp_path):
        pass
